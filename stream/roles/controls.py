"""Ingest's part in making controls last: to the controls topic first, and from there to Redis.

Each shard has marks for that topic as for the input, so a Redis that lost controls shows it.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.broker.controls import STRETCH, ControlWriter, Stretch, markers_in, refused_in
from stream.broker.event_consumer import Fetched, Record
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.events.batch import Batch
from stream.events.controls import Marker, forgets, markers_of
from stream.events.digests import user_digest
from stream.events.places import identified
from stream.offsets import Mark, Partition, Span
from stream.pipeline.counts import handles_in
from stream.pipeline.erasure import Erasures
from stream.store.connection import Store
from stream.store.counting import Ledger, MarksMovedError
from stream.store.markers import read_forgotten, read_markers
from stream.store.state import State, read_state

log = logging.getLogger(__name__)

_RECORDS_AT_ONCE = 20_000
type Ends = Mapping[Partition, Mark]


class ControlKeeper:
    """After any error but MarksMovedError, discard it."""

    def __init__(self, store: Store, topics: Topics) -> None:
        self._store, self._topics, self._name = store, topics, store.settings.controls
        self.read_to = {p: Mark(end.topic_id, 0) for p, end in topics.ends(self._name).items()}
        # The stretches with a refused record, and those that were known at the last `resume`.
        self._refused: set[Stretch] = set()
        self._doubtful = frozenset[Stretch]()
        self._any_forgotten = False
        self._writer = ControlWriter(store.settings)

    def close(self) -> None:
        self._writer.close()

    def save(self, batch: Batch, refused: Iterable[Stretch]) -> list[Marker]:
        """Have a batch's controls acknowledged. Returns their markers, for the store."""
        markers, new = list(markers_of(batch.controls)), set(refused) - self._refused
        self._note(markers)
        markers += self._mentions(batch, markers) if self._any_forgotten else []
        self._writer.save(markers, new)
        self._refused |= new
        return markers

    def identify(self, batch: Batch, fetched: Fetched) -> Batch:
        """With ids for the events whose records may have been refused before, and so resent."""
        if not self._doubtful:
            return batch
        touched = {
            Stretch(*partition, number)
            for partition, span in fetched.spans.items()
            for number in np.unique(span.offsets // STRETCH).tolist()
        }
        if self._doubtful.isdisjoint(touched):
            return batch

        def doubtful(row: int) -> Record | None:
            record = fetched.record(row)
            return record if Stretch.of(record) in self._doubtful else None

        return identified(batch, doubtful)

    def resume(self) -> State:
        """`restore`, before going back to records that may have been read already."""
        state = self.restore()
        self._doubtful = frozenset(self._refused)
        return state

    def restore(self) -> State:
        """Bring every shard up to the topic's end. Returns a state in which all had reached it."""
        while True:
            # Marks first: one that is past an end read later shows a real loss, and not a race.
            state, ends = read_state(self._store), self._ends()
            # Another copy doing the same is as good.
            with suppress(MarksMovedError):
                if not _follows(state, ends):
                    self._carry_over(state, ends)
                    continue
                if not state.reaches(ends) or self.read_to != ends:
                    self._catch_up(state)
                return state

    def _ends(self) -> Ends:
        ends = self._topics.ends(self._name)
        if {(p, end.topic_id) for p, end in ends.items()} != {
            (p, mark.topic_id) for p, mark in self.read_to.items()
        }:
            raise UnavailableError(f"The topic {self._name} was made again, or has grown.")
        return ends

    def _carry_over(self, state: State, ends: Ends) -> None:
        """The store is older than the topic, so it may hold controls that the topic lacks."""
        if markers := read_markers(self._store):
            self._writer.save(markers)
            log.info("Copied %d markers from Redis to %s", len(markers), self._name)
        starts = {partition: Span.empty(end._replace(offset=0)) for partition, end in ends.items()}
        Ledger(self._store, state).count(Batch(), starts, rewind=True)

    def _catch_up(self, state: State) -> None:
        """Keeps `state` up to date with what it writes."""
        ledger = Ledger(self._store, state)
        starts = {
            p: min(at.offset, *state.offsets(p, at.topic_id)) for p, at in self.read_to.items()
        }
        with closing(TopicReader(self._topics, self._name, starts)) as reader:
            for records in batched(reader.to_end(), _RECORDS_AT_ONCE, strict=False):
                ends = {Partition(one.topic, one.partition): one.offset + 1 for one in records}
                self._apply(ledger, records, ends)
            self._apply(ledger, (), reader.positions())

    def _apply(self, ledger: Ledger, records: Sequence[Any], ends: Mapping[Partition, int]) -> None:
        self._refused.update(refused_in(records))
        self._note(markers := list(markers_in(records)))
        reached = {p: self.read_to[p]._replace(offset=offset) for p, offset in ends.items()}
        self.read_to |= reached
        if ledger.moved_by(spans := {p: Span.empty(mark) for p, mark in reached.items()}):
            ledger.count(Batch(), spans, markers=markers)

    def _note(self, markers: list[Marker]) -> None:
        self._any_forgotten |= any(one.action == "forget" for one in markers)

    def _mentions(self, batch: Batch, markers: list[Marker]) -> list[Marker]:
        """Others mention a user by handle, which only that user's events tell.

        Those that a `forget` keeps out of the store have to tell it here. Sealing does the rest.
        """
        events, seconds = batch.events, self._store.settings.interval
        if not (handles := _handles(events)):
            return []
        stored = read_forgotten(self._store, {user_digest(user) for user, _ in handles})
        erasures = Erasures.from_markers(markers, seconds).forgetting(stored)
        intervals = (events["time"].to_numpy() // seconds).astype(int)
        erased = events.filter(~erasures.survives(events["user"].dictionary_encode(), intervals))
        return forgets(erasures.mentions_of(_handles(erased)), seconds)


def _handles(events: pa.RecordBatch) -> list[tuple[str, str]]:
    users = events["user"].take(pc.list_parent_indices(events["concepts"]))
    return handles_in(users, events["concepts"].flatten())


def _follows(state: State, ends: Ends) -> bool:
    """Whether every shard's marks are from this topic, with nothing of it lost since."""
    return all(
        (mark := shard.marks.get(partition))
        and mark.topic_id == end.topic_id
        and mark.offset <= end.offset
        for shard in state.shards
        for partition, end in ends.items()
    )
