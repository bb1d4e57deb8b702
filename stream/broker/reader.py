"""Reading one of our own topics from its beginning, outside any consumer group."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from stream.broker.connection import connect, kafka_errors
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.offsets import Partition

_PATIENCE = 30
Update = tuple[bytes, bytes | None]  # the user, and the message or the end of the list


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
            max_poll_records=10_000,
            fetch_max_wait_ms=100,
        )
        self._partitions = [TopicPartition(*partition) for partition in partitions]
        self._consumer.assign(self._partitions)
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def close(self) -> None:
        self._consumer.close(timeout_ms=2000)

    def poll(self, seconds: float) -> list[Any]:
        with kafka_errors(self._topics.settings):
            polled = self._consumer.poll(timeout_ms=seconds * 1000)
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
        ends = self._topics.ends(self._topic, isolation)
        before, moved_at = None, 0.0
        while True:
            positions = self.positions()
            if all(offset >= ends[partition].offset for partition, offset in positions.items()):
                return
            if positions != before:
                before, moved_at = positions, time.monotonic()
            elif time.monotonic() - moved_at > _PATIENCE:
                raise UnavailableError(
                    f"Reading the topic {self._topic} made no progress for {_PATIENCE} s. "
                    "Another program may hold a transaction open on it."
                )
            yield from self.poll(0.1)


def follow(
    topics: Topics, topic: str, user: bytes | None, *, current: bool, forever: bool
) -> Iterator[list[Update]]:
    """Batches of messages, everyone's or one user's.

    With `current`, the first batch has the latest message of each user who has one.
    """
    ends = {} if current else {place: end.offset for place, end in topics.ends(topic).items()}
    with closing(TopicReader(topics, topic, ends)) as reader:
        if current:
            records = reader.to_end("read_uncommitted")
            latest = {r.key: r.value for r in records if r.key and user in (None, r.key)}
            yield [(key, value) for key, value in sorted(latest.items()) if value]
        while forever:
            yield [(r.key, r.value) for r in reader.poll(1) if r.key and user in (None, r.key)]
