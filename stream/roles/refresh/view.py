"""Keeping the serving view equal to the output topics, with what search and trending need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stream.broker.reader import latest_by_key
from stream.broker.topics import Topics
from stream.model.arrays import Ints
from stream.pipeline.backend import Backend
from stream.pipeline.compute import Outputs
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.render import Messages
from stream.store.connection import Store
from stream.store.lease import Lease
from stream.store.user_index import index_pages
from stream.store.view import (
    TRENDING,
    PageId,
    Trending,
    TrendingConcept,
    TrendingItem,
    ViewTable,
    pack,
    page_number,
    trending_page,
    unpack,
)
from stream.store.view_writer import ViewWriter
from stream.timeline.window import Window

type Entry = tuple[bytes, bytes | None]


class TopicUpdate(NamedTuple):
    """What one refresh did to one topic."""

    topic: str
    messages: Messages
    keys: list[bytes]  # all that have a message now
    rows: Ints  # the places in `keys` of those that were sent one
    gone: Set[bytes]


def rendered(backend: Backend, messages: Messages, rows: Ints) -> Iterator[tuple[bytes, bytes]]:
    """The key and the message of each of `rows`, in their order."""
    for chunk in backend.stream(Messages.render, messages, rows):
        yield from zip(*chunk, strict=True)


class ViewUpdater:
    """What one leader has written to the view. After any error, discard it."""

    def __init__(self, store: Store, topics: Topics, lease: Lease, backend: Backend) -> None:
        self._topics, self._backend = topics, backend
        self._writer = ViewWriter(store, lease)
        self._filled = False
        self._directory: set[PageId] = set()

    def mend(self) -> None:
        """Write again whatever Redis has lost or rolled back since the last update."""
        if self._filled:
            self._writer.flush()

    def clear(self) -> None:
        """Empty the view. The next update fills it again."""
        self._writer.clear()
        self._filled = False

    def update(
        self,
        lists: TopicUpdate,
        items: TopicUpdate,
        outputs: Outputs,
        erasures: Erasures,
        trending: Trending,
    ) -> int:
        """Call once the topics have acknowledged the updates. Returns the view's bytes."""
        self._mirror("similar", lists)
        self._mirror("recommendations", items)
        self._list_users(outputs, erasures)
        self._writer.put(TRENDING, trending_page(trending))
        self._writer.flush()
        self._filled = True
        return self._writer.size

    def _mirror(self, table: ViewTable, update: TopicUpdate) -> None:
        topic, messages, keys, rows, gone = update
        if not self._filled and len(rows) < len(keys):
            # The others' last messages are an earlier leader's, and only the topic has them.
            unsent = set(keys).difference(keys[row] for row in rows)
            earlier = latest_by_key(
                self._topics, topic, lambda r: r.key in unsent and "revision" in dict(r.headers)
            )
            self._apply(table, sorted(earlier.items(), key=_page_of))
        self._apply(table, sorted(((key, None) for key in gone), key=_page_of))
        # In the order of the pages, so that only a page of messages is held at a time.
        pages = [page_number(keys[row]) for row in rows.tolist()]
        self._apply(
            table, rendered(self._backend, messages, rows[np.argsort(pages, kind="stable")])
        )

    def _apply(self, table: ViewTable, entries: Iterable[Entry]) -> None:
        for number, changes in groupby(entries, _page_of):
            place = PageId(table, number)
            merged = unpack(self._writer.get(place)) | dict(changes)
            self._writer.put(place, pack({key: value for key, value in merged.items() if value}))

    def _list_users(self, outputs: Outputs, erasures: Erasures) -> None:
        users = outputs.lists.users
        pages = index_pages(users.filter(~erasures.hides(users)).to_pylist(), outputs.handles)
        handles: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        for user, handle in outputs.handles.items():
            handles[page_number(user.encode())][user.encode()] = handle.encode()
        pages |= {PageId("handles", number): pack(page) for number, page in handles.items()}
        for place in self._directory | pages.keys():
            self._writer.put(place, pages.get(place, b""))
        self._directory = set(pages)


def trending_of(outputs: Outputs, window: Window, *, final: bool, revision: int) -> Trending:
    concepts = [TrendingConcept(**trend._asdict()) for trend in outputs.trending_concepts]
    items = [
        TrendingItem(item=item, title=outputs.titles.get(item), users=users)
        for item, users in outputs.trending_items
    ]
    return Trending(
        window_end=window.end_time, final=final, revision=revision, concepts=concepts, items=items
    )


def _page_of(entry: Entry) -> int:
    return page_number(entry[0])
