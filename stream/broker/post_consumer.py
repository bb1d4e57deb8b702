"""Reading the posts topic in a consumer group, where records are finished out of order."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from stream.broker.connection import connect, kafka_errors
from stream.broker.internals.patches import finish_joins
from stream.broker.topics import Topics

log = logging.getLogger(__name__)

_REBALANCING = (errors.CommitFailedError, errors.RebalanceInProgressError)
_MOST_UNFINISHED_BYTES = 32 << 20


class PostConsumer:
    """A partition's committed offset never passes a record that is unfinished.

    That holds whoever owns the partition, so a rebalance can only repeat work.
    """

    def __init__(self, topics: Topics) -> None:
        self._settings = settings = topics.settings
        session_ms = int(settings.lease * 1000)
        self._consumer = connect(
            settings,
            KafkaConsumer,
            group_id=f"{settings.group_id}.enrich",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 10,
            max_poll_records=200,
            fetch_max_wait_ms=100,
        )
        finish_joins(self._consumer)
        self._consumer.subscribe([settings.posts])
        self._topics = topics
        # By partition and offset, each record's size.
        self._unfinished: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._next: dict[int, int] = {}
        self._committed: dict[Any, Any] = {}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)

    def poll(self, seconds: float, *, paused: bool) -> list[Any]:
        """The next records. While `paused`, or holding too much, it only stays in the group."""
        consumer = self._consumer
        held = sum(sum(sizes.values()) for sizes in self._unfinished.values())
        paused = paused or held > _MOST_UNFINISHED_BYTES
        with kafka_errors(self._settings), suppress(KeyError):  # revoked meanwhile
            (consumer.pause if paused else consumer.resume)(*consumer.assignment())
        with kafka_errors(self._settings):
            polled = consumer.poll(timeout_ms=seconds * 1000)
        for assigned, records in polled.items():
            self._warn_of_loss(assigned, records[0].offset)
            self._unfinished[assigned.partition].update(
                {
                    record.offset: len(record.key or b"") + len(record.value or b"")
                    for record in records
                }
            )
            self._next[assigned.partition] = records[-1].offset + 1
        return [record._replace(headers=()) for records in polled.values() for record in records]

    def finish(self, records: Iterable[Any]) -> None:
        """Say that all that these records gave has been acknowledged."""
        for record in records:
            self._unfinished[record.partition].pop(record.offset, None)

    def commit(self) -> None:
        assigned = self._consumer.assignment()
        offsets = {
            each: OffsetAndMetadata(min(self._unfinished[number], default=following), "", -1)
            for number, following in self._next.items()
            if (each := TopicPartition(self._settings.posts, number)) in assigned
        }
        if offsets and offsets != self._committed:
            with kafka_errors(self._settings), suppress(*_REBALANCING):
                self._consumer.commit(offsets, timeout_ms=10_000)
                self._committed = offsets

    def _warn_of_loss(self, assigned: Any, first: int) -> None:
        """Kafka moves on silently when the next record has outlived the topic's retention."""
        expected = self._next.get(assigned.partition)
        if first != expected:
            with kafka_errors(self._settings):
                committed = self._consumer.committed(assigned, False, 10_000)
            read = max(expected or 0, committed or 0)
            if read and (lost := self._topics.starts(assigned.topic)[assigned] - read) > 0:
                place = f"{assigned.topic}, partition {assigned.partition}"
                log.error("%s: %d posts expired unread. Run more copies of enrich", place, lost)
