"""Adding a batch to the counts exactly once, by moving each shard's marks in the same step."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from stream.events.batch import Batch
from stream.events.controls import Marker, markers_of
from stream.events.digests import digests
from stream.offsets import Mark, Partition, Span
from stream.store.connection import Store
from stream.store.packing import batch_digest, pack_events, pack_markers
from stream.store.state import STATE, State, mark_field, mark_text

_KEYS = (STATE, "live", "seen", "frozen-seen", "forgotten", "hidden")


class MarksMovedError(Exception):
    """Another consumer wrote, or Redis lost writes. Read the marks again and resume from them."""


class CountResult(NamedTuple):
    counted: int
    expired: int


class Ledger:
    """One consumer's view of the marks. After any error it is stale: make another.

    It keeps the `state` that it was given up to date with its own writes.
    """

    def __init__(self, store: Store, state: State) -> None:
        self._store = store
        self._shards = state.shards

    def moved_by(self, spans: Mapping[Partition, Span]) -> bool:
        return any(
            shard.offset(partition, end.topic_id) < end.offset
            for shard in self._shards
            for partition, (_, end) in spans.items()
        )

    def unread(self, spans: Mapping[Partition, Span]) -> npt.NDArray[np.bool_]:
        """By shard and record, whether the record is at or past that shard's mark."""
        columns = [np.empty((len(self._shards), 0), bool)]
        for partition, span in spans.items():
            marks = [[shard.offset(partition, span.end.topic_id)] for shard in self._shards]
            columns.append(span.offsets >= np.array(marks))
        return np.concatenate(columns, axis=1)

    def count(
        self,
        batch: Batch,
        spans: Mapping[Partition, Span],
        *,
        markers: Iterable[Marker] = (),
        missed: int = 0,
        latest: Mapping[str, int] = {},
        rewind: bool = False,
    ) -> CountResult:
        """Count what each shard has not yet read, and move its marks to the ends of the spans.

        Further `markers`, offsets `missed`, and the `latest` times up to which events may be lost,
        are noted in the same step. A mark moves back only with `rewind`.
        """
        store, unread = self._store, self.unread(spans)
        shards, interval = store.settings.shards, store.settings.interval

        events, users = batch.events, digests(batch.events["user"])
        shard_of = (users % shards).astype(np.int16)
        if not (wanted := unread[shard_of, events["row"].to_numpy()]).all():
            events, users, shard_of = events.filter(wanted), users[wanted], shard_of[wanted]
        parts = pack_events(events, users, shard_of, shards, interval)
        # A marker does no harm a second time, so only the counter asks whether it is unread.
        owned: list[list[Marker]] = [[] for _ in range(shards)]
        for marker in {*markers_of(batch.controls), *markers}:
            owned[marker.target % shards].append(marker)

        calls, moved = [], []
        for shard, part in enumerate(parts):
            add = {}
            if shard == 0:
                add["control"] = int(unread[0, [control.row for control in batch.controls]].sum())
                add["skipped"] = int(unread[0, batch.skipped].sum())
                add["dead_lettered"] = int(unread[0, [row for row, _ in batch.rejections]].sum())
                add["missed"] = missed
            before, after = self._shards[shard].marks, self._ends(shard, spans, rewind)
            marks = {
                mark_field(partition): [mark_text(before.get(partition)), mark_text(mark)]
                for partition, mark in after.items()
            }
            header: dict[str, object] = {
                "marks": marks,
                "add": add,
                "latest": {} if shard else latest,
            }
            header |= {"runs": part.runs, "digest": batch_digest(part.increments)}
            names = (*_KEYS, *(f"ids:{number}" for number in part.with_ids))
            controls = pack_markers(owned[shard], interval)
            arguments = [json.dumps(header), controls, part.events, part.ids, part.increments]
            calls.append(([store.key(shard, name) for name in names], arguments))
            moved.append(after)

        replies = store.run_each("count", calls)
        if not all(replies):
            raise MarksMovedError
        for state, after in zip(self._shards, moved, strict=True):
            state.marks.update(after)
        return CountResult(*map(sum, zip(*replies, strict=True)))

    def _ends(
        self, shard: int, spans: Mapping[Partition, Span], rewind: bool
    ) -> dict[Partition, Mark]:
        pick, state = min if rewind else max, self._shards[shard]
        return {
            partition: Mark(end.topic_id, pick(end.offset, state.offset(partition, end.topic_id)))
            for partition, (_, end) in spans.items()
        }
