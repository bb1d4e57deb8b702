"""Keeping the serving view equal to the topic of lists, with what search and live answers need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.broker.reader import latest_by_key
from stream.broker.topics import Topics
from stream.model.arrays import Ints, marked
from stream.pipeline.backend import Backend, Pending
from stream.pipeline.compute import ShardOutputs
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.render import Messages
from stream.store.connection import Store
from stream.store.lease import Lease
from stream.store.user_index import index_pages
from stream.store.view import (
    FITTED,
    Fitted,
    PageId,
    pack,
    page_number,
    read_fitted,
    unpack,
)
from stream.store.view_writer import ViewWriter

type Entry = tuple[bytes, bytes | None]


class ShardUpdate(NamedTuple):
    messages: Pending
    keys: list[bytes]  # all of the shard that have a message now
    rows: Ints  # the places in `keys` of those that were sent one


class TopicUpdate(NamedTuple):
    """What one refresh did to one topic."""

    topic: str
    shards: list[ShardUpdate]
    gone: Set[bytes]

    @property
    def sent(self) -> int:
        return sum(len(shard.rows) for shard in self.shards)


def rendered(backend: Backend, shards: Iterable[ShardUpdate]) -> Iterator[tuple[bytes, bytes]]:
    """The key and the message of each of the shards' rows, in their order."""
    for chunk in backend.stream(Messages.render, ((one.messages, one.rows) for one in shards)):
        yield from zip(*chunk, strict=True)


def latest_published(topics: Topics, topic: str) -> dict[bytes, bytes]:
    return latest_by_key(topics, topic, lambda record: "revision" in dict(record.headers))


class ViewUpdater:
    """What one leader has written to the view. After any error, discard it."""

    def __init__(self, store: Store, topics: Topics, lease: Lease, backend: Backend) -> None:
        self._store, self._topics, self._backend = store, topics, backend
        self._writer = ViewWriter(store, lease)
        self._filled = False
        self._directory: set[PageId] = set()

    def mend(self) -> None:
        """Write again whatever Redis has lost or rolled back since the last update."""
        if self._filled:
            self._writer.flush()

    def replace(
        self,
        lists: Mapping[bytes, bytes],
        users: pa.Array,
        handles: Mapping[str, str],
        erasures: Erasures,
    ) -> None:
        """Serve these lists, with no refresh behind them. `users` can be searched for."""
        fitted = read_fitted(self._store) or Fitted()
        self._writer.clear()
        self._apply(sorted(lists.items(), key=_page_of))
        self._finish(users, handles, erasures, fitted)

    def revert_to_topic(self) -> None:
        """For a view from a backup, which may name users who have been erased since.

        Who is hidden is not known yet, so nobody can be searched for until the next refresh.
        """
        if read_fitted(self._store):
            lists = latest_published(self._topics, self._store.settings.lists)
            self.replace(lists, pa.array([], pa.string()), {}, Erasures())

    def update(self, lists: TopicUpdate, outputs: ShardOutputs, erasures: Erasures) -> int:
        """Call once the topics have acknowledged the updates. Returns the view's bytes."""
        self._mirror(lists)
        weights = [] if outputs.weights is None else outputs.weights.tolist()
        fitted = Fitted(weights=weights, catalogued=outputs.catalogued)
        self._finish(outputs.summary.users, outputs.handles, erasures, fitted)
        return self._writer.size

    def _finish(
        self, users: pa.Array, handles: Mapping[str, str], erasures: Erasures, fitted: Fitted
    ) -> None:
        self._list_users(users.filter(~erasures.hides(users)).to_pylist(), handles)
        self._writer.put(FITTED, fitted.page)
        self._writer.flush()
        self._filled = True

    def _mirror(self, update: TopicUpdate) -> None:
        topic, shards, gone = update
        if not self._filled and (unsent := {key for shard in shards for key in _unsent(shard)}):
            # Their last messages are an earlier leader's, and only the topic has them.
            earlier = latest_by_key(
                self._topics, topic, lambda r: r.key in unsent and "revision" in dict(r.headers)
            )
            self._apply(sorted(earlier.items(), key=_page_of))
        self._apply(sorted(((key, None) for key in gone), key=_page_of))
        self._apply(rendered(self._backend, map(_by_page, shards)))

    def _apply(self, entries: Iterable[Entry]) -> None:
        for number, changes in groupby(entries, _page_of):
            place = PageId("similar", number)
            merged = unpack(self._writer.get(place)) | dict(changes)
            self._writer.put(place, pack({key: value for key, value in merged.items() if value}))

    def _list_users(self, users: list[str], known: Mapping[str, str]) -> None:
        pages = index_pages(users, known)
        handles: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        for user, handle in known.items():
            handles[page_number(user.encode())][user.encode()] = handle.encode()
        pages |= {PageId("handles", number): pack(page) for number, page in handles.items()}
        for place in self._directory | pages.keys():
            self._writer.put(place, pages.get(place, b""))
        self._directory = set(pages)


def _unsent(shard: ShardUpdate) -> Iterator[bytes]:
    return compress(shard.keys, ~marked(shard.rows, len(shard.keys)))


def _by_page(shard: ShardUpdate) -> ShardUpdate:
    """In that order, only a page of messages is held at a time."""
    pages = [page_number(shard.keys[row]) for row in shard.rows.tolist()]
    return shard._replace(rows=shard.rows[np.argsort(pages, kind="stable")])


def _page_of(entry: Entry) -> int:
    return page_number(entry[0])
