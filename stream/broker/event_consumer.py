"""Reading the input as a member of the consumer group, from the offsets stored in Redis."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from stream.broker.connection import connect, kafka_errors
from stream.broker.internals.patches import finish_joins
from stream.broker.internals.polling import poll_whole_batches, unpack
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.offsets import Mark, Partition, Span

_POSITION_ERRORS = (
    errors.LogTruncationError,
    errors.NoOffsetForPartitionError,
    errors.OffsetOutOfRangeError,
)


class ReadRange(NamedTuple):
    """The group has read from offset `first` up to `end`, and met no event newer than `newest`."""

    first: int
    end: int
    newest: float

    @classmethod
    def committed(cls, commit: Any) -> Self | None:
        if commit is None:
            return None
        if noted := re.fullmatch(r"first (\d+) newest (\S+)", commit.metadata or ""):
            return cls(int(noted[1]), commit.offset, float(noted[2]))
        return cls(0, commit.offset, float("inf"))  # moved by another tool

    @property
    def note(self) -> str:
        return f"first {self.first} newest {self.newest}"


class PositionLostError(Exception):
    """The assignment changed or an offset is gone. Nothing more is read until the next `seek`."""


class Extent(NamedTuple):
    """What a partition holds, and what the group has read of it, if anything."""

    start: int
    end: Mark
    read_range: ReadRange | None


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


@dataclass(frozen=True)
class Fetched:
    """Records from every assigned partition of one topic, in the order of `spans`."""

    topic: str
    spans: dict[Partition, Span]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    # In Unix seconds: each record's Kafka timestamp, and when it arrived by a clock that its
    # producer cannot set.
    stamps: npt.NDArray[np.float64]
    arrived: npt.NDArray[np.float64]

    @cached_property
    def _places(self) -> list[tuple[Partition, int]]:
        return [(p, offset) for p, span in self.spans.items() for offset in span.offsets.tolist()]

    def record(self, row: int) -> Record:
        (topic, partition), offset = self._places[row]
        timestamp = round(self.stamps[row] * 1000)
        return Record(topic, partition, offset, timestamp, self.keys[row], self.values[row])


class _Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """Only counts. It runs on the network thread, where a call that blocks stops the heartbeats."""

    count = 0

    def on_partitions_revoked(self, revoked: object) -> None:
        self.count += 1

    def on_partitions_assigned(self, assigned: object) -> None:
        self.count += 1


class EventConsumer:
    def __init__(self, topics: Topics) -> None:
        self._topics, self._settings = topics, topics.settings
        self._topic_ids = self._current_ids()
        session_ms = int(self._settings.lease * 1000)
        self._consumer = connect(
            self._settings,
            KafkaConsumer,
            group_id=self._settings.group_id,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 10,
            max_poll_records=20_000,
            max_partition_fetch_bytes=1 << 19,
            fetch_max_bytes=2 << 20,
            # A batch has a fixed cost in every shard, so a live feed is gathered for a moment.
            fetch_min_bytes=1 << 18,
            fetch_max_wait_ms=100,
        )
        poll_whole_batches(self._consumer)
        finish_joins(self._consumer)
        self._rebalances = _Rebalances()
        self._assigned: list[TopicPartition] = []
        self._assigned_at, self._paused_until = -1, math.inf
        self._read_ranges: dict[Partition, ReadRange] = {}
        self._consumer.subscribe(list(self._topic_ids), listener=self._rebalances)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)

    @property
    def assigned(self) -> list[Partition]:
        return [Partition(*each) for each in self._assigned]

    def extents(self) -> dict[Partition, Extent]:
        """Take note of the current assignment and describe it. Follow with `seek`."""
        self._assigned_at = self._rebalances.count
        self._assigned = sorted(self._consumer.assignment())
        extents: dict[Partition, Extent] = {}
        for topic in {assigned.topic for assigned in self._assigned}:
            starts, ends = self._topics.starts(topic), self._topics.ends(topic, "read_uncommitted")
            self._check_ids()
            for partition in (Partition(*each) for each in self._assigned if each.topic == topic):
                if partition not in ends:  # so new that one broker has not heard of it
                    raise PositionLostError
                with kafka_errors(self._settings):
                    commit = self._consumer.committed(TopicPartition(*partition), True, 10_000)
                start, read_range = starts[partition], ReadRange.committed(commit)
                extents[partition] = Extent(start, ends[partition], read_range)
                self._read_ranges[partition] = read_range or ReadRange(start, start, 0)
        return extents

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        try:
            for partition, offset in offsets.items():
                self._consumer.seek(TopicPartition(*partition), offset)
        except KeyError, ValueError:  # no longer assigned
            raise PositionLostError from None

    def pause(self, topic: str, seconds: float) -> None:
        """Read nothing of one topic for a while. Follow with `seek`."""
        self._consumer.pause(*(each for each in self._consumer.assignment() if each.topic == topic))
        self._paused_until = time.monotonic() + seconds

    def poll(self) -> list[Fetched]:
        """The next records, after a short wait at most. Some may lie before the last `seek`."""
        with kafka_errors(self._settings):
            try:
                if time.monotonic() >= self._paused_until:
                    self._consumer.resume(*self._consumer.paused())
                    self._paused_until = math.inf
                polled = self._consumer.poll(timeout_ms=250)
                ends = [self._consumer.position(each, 5000) for each in self._assigned]
            except (*_POSITION_ERRORS, errors.IllegalStateError, KeyError):
                raise PositionLostError from None
        if self._rebalances.count != self._assigned_at or None in ends:
            raise PositionLostError
        # Checked after every fetch: records of a topic made anew must not pass under the old id.
        self._check_ids()
        positions = dict(zip(self._assigned, ends, strict=True))
        return [self._fetched(topic, polled, positions) for topic in self._topic_ids]

    def _fetched(
        self, topic: str, polled: Mapping[Any, list[Any]], positions: Mapping[Any, int]
    ) -> Fetched:
        own, topic_id = [each for each in positions if each.topic == topic], self._topic_ids[topic]
        read, sizes = unpack(polled.get(each, []) for each in own)
        spans = {
            Partition(*each): Span(read.offsets[low:high], Mark(topic_id, positions[each]))
            for each, (low, high) in zip(own, pairwise([0, *accumulate(sizes)]), strict=True)
        }
        stamps = read.timestamps / 1000
        arrived = np.where(read.by_broker, stamps, time.time())
        return Fetched(topic, spans, read.keys, read.values, stamps, arrived)

    def counted(self, fetched: Fetched, events: pa.RecordBatch) -> None:
        """Note that the fetched records, with these events in them, are in the store."""
        rows, times, low = events["row"].to_numpy(), events["time"].to_numpy(), 0
        for partition, (offsets, end) in fetched.spans.items():
            first, _, newest = self._read_ranges[partition]
            own = times[(rows >= low) & (rows < low + len(offsets))]
            self._read_ranges[partition] = ReadRange(
                first, end.offset, float(own.max(initial=newest))
            )
            low += len(offsets)

    def commit(self) -> None:
        """For lag tools, and to tell what a lost Redis held. A failure is harmless."""
        read_ranges = {each: self._read_ranges[Partition(*each)] for each in self._assigned}
        offsets = {each: OffsetAndMetadata(t.end, t.note, -1) for each, t in read_ranges.items()}
        if offsets:
            with kafka_errors(self._settings):
                self._consumer.commit_async(offsets)

    def _current_ids(self) -> dict[str, str]:
        described = self._topics.describe_all(self._settings.inputs)
        return {name: topic.id for name, topic in described.items()}

    def _check_ids(self) -> None:
        for name, current in self._current_ids().items():
            if current != self._topic_ids[name]:
                raise UnavailableError(f"The topic {name} was deleted and made again.")
