"""Taking what is erased out of published messages, while no refresh can replace them."""

import json
from collections.abc import Container, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from stream.broker.publisher import Outgoing
from stream.events.digests import user_digest
from stream.events.limits import ITEM_PREFIX
from stream.pipeline.catalogue import hiding_withdrawn
from stream.pipeline.counts import COUNTS, of_kind
from stream.pipeline.erasure import Erasures, as_written, hidden_concepts
from stream.pipeline.labels import given_titles, hidden_handles, only_labels, read_handles
from stream.settings import Settings
from stream.store.sealing import Sealer, Snapshot
from stream.timeline.progress import Progress
from stream.timeline.window import Window

type Entry = dict[str, Any]


class AppliedErasures:
    """Those that the published messages take in. A new leader has only their digest."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._forgotten: Mapping[int, int] = {}

    def note(self, erasures: Erasures) -> None:
        self._forgotten, self._progress.erased = erasures.forgotten, _digest(erasures)

    def are(self, erasures: Erasures) -> bool:
        return self._progress.erased == _digest(erasures)

    def newly_forgotten(self, erasures: Erasures) -> set[int]:
        applied = erasures.forgotten if self.are(erasures) else self._forgotten
        return {user for user, _ in erasures.forgotten.items() - applied.items()}


def _digest(erasures: Erasures) -> int:
    # Hashes of integers are the same in every process.
    return hash((erasures.hidden, frozenset(erasures.forgotten.items())))


@dataclass(frozen=True)
class Redaction:
    erasures: Erasures
    # Those forgotten since the messages were made. Any other who is in one has come back.
    forgotten: Set[int]
    # A message does not say who gave a title, so one stays only if someone who counts still does.
    titles: Container[tuple[str, str]]
    # Nor does it say who read an item. After a `forget`, only these stay.
    items: Container[str]
    handles: Mapping[str, str]
    name_items: bool

    @classmethod
    def read(
        cls,
        settings: Settings,
        sealer: Sealer,
        snapshot: Snapshot,
        window: Window,
        catalogue: pa.Table,
        forgotten: Set[int],
    ) -> Self:
        """From the items, titles and handles that the store still has."""
        # The messages may be final lists or previews, whose windows are an interval apart.
        window = replace(window, end=window.end + 1, length=window.length + 2)
        parts, kind = [COUNTS.empty_table()], settings.recommend_config.kind
        items = set(catalogue["item"].filter(pc.invert(catalogue["extracted"])).to_pylist())
        for block in (sealer.read([entry]) for entry in snapshot.entries(window)):
            parts.append(only_labels(block))
            for names in (chunk.dictionary for chunk in block["concept"].chunks if forgotten):
                items.update(as_written(names.filter(of_kind(names, kind))).to_pylist())
        labels = pa.concat_tables(parts)
        erasures = hiding_withdrawn(snapshot.erasures, catalogue)
        erasures = erasures.hiding_mentions(hidden_handles(labels, window, erasures))
        listed = zip(catalogue["item"].to_pylist(), catalogue["title"].to_pylist(), strict=True)
        titles = given_titles(labels, erasures).union(listed)
        handles = read_handles(labels, window, erasures)
        return cls(erasures, forgotten, titles, items, handles, settings.name_sharers)

    def changes(self, messages: Mapping[bytes, bytes], revision: int) -> Iterator[Outgoing]:
        """For the latest messages of either topic."""
        unnamed = self._unnamed(messages)
        for key, value in messages.items():
            message = json.loads(value)
            part = "similar" if "similar" in message else "items"
            if user_digest(message["user"]) in self.forgotten:
                yield Outgoing(key, None, 0)
            elif (left := list(self._entries(message[part], unnamed))) != message[part]:
                # No list has this digest, so the next refresh replaces the message.
                yield Outgoing(key, to_json(message | {"revision": revision, part: left}), 0)

    def _unnamed(self, messages: Mapping[bytes, bytes]) -> set[str]:
        """Of the reasons and items in the messages, those that have to go."""
        names: set[str] = set()
        for message in map(json.loads, messages.values()):
            names.update(*(entry["because"] for entry in message.get("similar", ())))
            names.update(ITEM_PREFIX + entry["item"] for entry in message.get("items", ()))
        column = pa.array(names, pa.string())
        return set(column.filter(hidden_concepts(column, self.erasures)).to_pylist())

    def _entries(self, entries: list[Entry], unnamed: set[str]) -> Iterator[Entry]:
        for entry in entries:
            if "user" in entry:
                if self._may_name(entry["user"]):
                    yield entry | {"because": self._reasons(entry["because"], unnamed)}
            elif self._may_offer(entry["item"], unnamed):
                yield self._item(dict(entry))

    def _reasons(self, because: list[str], unnamed: set[str]) -> list[str]:
        named = (concept for concept in because if concept not in unnamed)
        return [one for one in named if self.name_items or not one.startswith(ITEM_PREFIX)]

    def _item(self, entry: Entry) -> Entry:
        if self.erasures and (entry["item"], entry.get("title")) not in self.titles:
            entry.pop("title", None)
        if "shared_by" in entry:
            entry["shared_by"] = list(filter(self._may_name, entry["shared_by"]))
        return entry

    def _may_offer(self, item: str, unnamed: set[str]) -> bool:
        return ITEM_PREFIX + item not in unnamed and (item in self.items or not self.forgotten)

    def _may_name(self, user: str) -> bool:
        digest = user_digest(user)
        return digest not in self.forgotten and digest not in self.erasures.hidden
