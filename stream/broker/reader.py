"""Reading one of our own topics from its beginning, outside any consumer group."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from stream.broker.connection import connect, kafka_errors
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.offsets import Mark, Partition

_PATIENCE = 30
_AT_ONCE = 10_000
type Update = tuple[bytes, bytes | None]  # the user, and the message or the end of the list


class TopicReader:
    """Committed records only, from `offsets` or else the beginning."""

    def __init__(self, topics: Topics, topic: str, offsets: Mapping[Partition, int] = {}) -> None:
        self._topics, self._topic = topics, topic
        partitions = topics.describe(topic).partitions
        self._consumer = connect(
            topics.settings,
            KafkaConsumer,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_poll_records=_AT_ONCE,
            fetch_max_wait_ms=100,
        )
        self._partitions = [TopicPartition(*partition) for partition in partitions]
        self._consumer.assign(self._partitions)
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def close(self) -> None:
        self._consumer.close(timeout_ms=2000)

    def poll(self, seconds: float, most: int = _AT_ONCE) -> list[Any]:
        with kafka_errors(self._topics.settings):
            polled = self._consumer.poll(timeout_ms=seconds * 1000, max_records=most)
        return [record for records in polled.values() for record in records]

    def positions(self) -> dict[Partition, int]:
        with kafka_errors(self._topics.settings):
            return {
                Partition(*each): self._consumer.position(each, 5000) or 0
                for each in self._partitions
            }

    def to_end(self, isolation: str = "read_committed") -> Iterator[Any]:
        """The records up to the topic's present end, at least.

        With `read_uncommitted`, that end lies past open transactions, which are waited for.
        """
        yield from self.to(self._topics.ends(self._topic, isolation))

    def to(self, ends: Mapping[Partition, Mark]) -> Iterator[Any]:
        """The records up to these ends, at least."""
        return self._until({partition: end.offset for partition, end in ends.items()})

    def between(self, partition: Partition, offsets: range) -> Iterator[Any]:
        """The records at these offsets. The reader then stays on that partition alone."""
        stop = min(offsets.stop, self._first_ends.get(partition, 0))
        if offsets.start < stop:
            self._partitions = [TopicPartition(*partition)]
            self._consumer.assign(self._partitions)
            self._consumer.seek(*self._partitions, offsets.start)
            records = self._until({partition: stop}, len(offsets))
            yield from (record for record in records if record.offset in offsets)

    @cached_property
    def _first_ends(self) -> dict[Partition, int]:
        return {place: end.offset for place, end in self._topics.ends(self._topic).items()}

    def _until(self, ends: Mapping[Partition, int], at_once: int = _AT_ONCE) -> Iterator[Any]:
        before, moved_at = None, 0.0
        while True:
            positions = self.positions()
            if all(offset >= ends[partition] for partition, offset in positions.items()):
                return
            if positions != before:
                before, moved_at = positions, time.monotonic()
            elif time.monotonic() - moved_at > _PATIENCE:
                raise UnavailableError(
                    f"Reading the topic {self._topic} made no progress for {_PATIENCE} s. "
                    "Another program may hold a transaction open on it."
                )
            yield from self.poll(0.1, at_once)

    def latest_by_key(self, wanted: Callable[[Any], bool] = lambda _: True) -> dict[bytes, bytes]:
        """The values that compaction would leave of the `wanted` records, up to the end."""
        return compact(filter(wanted, self.to_end("read_uncommitted")), attrgetter("value"))


def compact[T](records: Iterable[Any], kept: Callable[[Any], T]) -> dict[bytes, T]:
    """What is `kept` of each key's last record. A record with no value removes its key."""
    latest: dict[bytes, T] = {}
    for record in records:
        if record.value:
            latest[record.key] = kept(record)
        else:
            latest.pop(record.key, None)
    return latest


def latest_by_key(
    topics: Topics, topic: str, wanted: Callable[[Any], bool] = lambda _: True
) -> dict[bytes, bytes]:
    with closing(TopicReader(topics, topic)) as reader:
        return reader.latest_by_key(wanted)


def follow(
    topics: Topics, topic: str, user: bytes | None, *, current: bool, forever: bool
) -> Iterator[list[Update]]:
    """Batches of messages, everyone's or one user's.

    With `current`, the first batch has the latest message of each user who has one.
    """

    def wanted(record: Any) -> bool:
        return bool(record.key) and user in (None, record.key)

    ends = {} if current else {place: end.offset for place, end in topics.ends(topic).items()}
    with closing(TopicReader(topics, topic, ends)) as reader:
        if current:
            yield sorted(reader.latest_by_key(wanted).items())
        while forever:
            yield [(record.key, record.value) for record in filter(wanted, reader.poll(1))]
