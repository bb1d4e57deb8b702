"""The last word on each item, as compaction would leave it, kept as one Arrow table."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from stream.events.catalogue.entries import Entry
from stream.pipeline.catalogue import CATALOGUE, catalogue_of

_ORIGIN = [("key", pa.binary()), ("partition", pa.int32()), ("written", pa.float64())]


class Change(NamedTuple):
    entry: Entry
    key: bytes | None
    partition: int
    written: float  # the record's timestamp, in Unix seconds
    null: bool = False  # a null value, whose entry is only what its key seems to name


class Latest:
    def __init__(self, *, extracted: bool) -> None:
        self._extracted = extracted
        self._rows = self._as_rows([])

    @property
    def table(self) -> pa.Table:
        return self._rows.select(CATALOGUE.names)

    def apply(self, changes: Sequence[Change]) -> bool:
        """Take records, each partition's in order. Returns whether `table` has changed."""
        items = pa.array([change.entry.item for change in changes], pa.string())
        keys = pa.array([change.key for change in changes if change.key], pa.binary())
        touched = pc.or_(pc.is_in(self._rows["item"], items), pc.is_in(self._rows["key"], keys))
        held = {one.entry.item: one for one in _as_changes(self._rows.filter(touched))}
        before = {one.entry for one in held.values()}
        by_key = {one.key: item for item, one in held.items() if one.key}
        for change in changes:
            _settle(held, by_key, change)
        kept = self._rows.filter(pc.invert(touched))
        self._rows = pa.concat_tables([kept, self._as_rows(list(held.values()))]).combine_chunks()
        return before != {one.entry for one in held.values()}

    def expire(self, written_before: float) -> bool:
        """Drop what the topic's retention drops. Returns whether there was any."""
        old = pc.less(self._rows["written"], written_before)
        if found := bool(pc.any(old).as_py()):
            self._rows = self._rows.filter(pc.invert(old))
        return found

    def _as_rows(self, changes: list[Change]) -> pa.Table:
        rows = catalogue_of((change.entry for change in changes), extracted=self._extracted)
        for name, kind in _ORIGIN:
            rows = rows.append_column(name, pa.array([getattr(c, name) for c in changes], kind))
        return rows


def _settle(held: dict[str, Change], by_key: dict[bytes, str], change: Change) -> None:
    item = change.entry.item
    # A topic may be keyed by an id of its own. A null then ends whichever item its key last had.
    earlier = held.get(by_key.get(change.key or b"", ""))
    if earlier and earlier.key == change.key and earlier.entry.item != item:
        if change.null:
            item = earlier.entry.item
            change = change._replace(entry=Entry(item, withdrawn=True))
        else:
            del held[earlier.entry.item]
    # Producers may disagree on an item's partition, and only time orders one against another.
    rival = held.get(item)
    if rival is None or rival.partition == change.partition or _moment(rival) <= _moment(change):
        held[item] = change
        if change.key:
            by_key[change.key] = item


def _moment(change: Change) -> tuple[float, int]:
    return change.written, change.partition


def _as_changes(rows: pa.Table) -> list[Change]:
    def entry(row: dict[str, object]) -> Entry:
        values = (row[name] for name in Entry._fields)
        return Entry._make(tuple(one) if isinstance(one, list) else one for one in values)

    return [Change(entry(row), *(row[name] for name, _ in _ORIGIN)) for row in rows.to_pylist()]
