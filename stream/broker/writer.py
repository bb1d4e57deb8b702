"""Writing to Kafka such that a call returns only once every message is acknowledged."""

import random
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import batched
from typing import Any

from kafka import KafkaProducer, errors

from stream.broker.connection import connect, kafka_errors
from stream.broker.internals.patches import send_batch
from stream.broker.internals.records import Headers, encode_record, partitions_of
from stream.broker.topics import MAX_MESSAGE_BYTES, Topics
from stream.errors import StreamError
from stream.events.files.chunk import Chunk
from stream.settings import Settings

Message = tuple[bytes | None, bytes | None, Headers]  # key, value, headers

PATIENCE = 30
_BATCHES_IN_FLIGHT = 64
_KEYS_AT_ONCE = 512


class TooLargeError(StreamError):
    """The topic takes no message of this size."""


class Writer:
    """Connects when it is first used."""

    def __init__(self, settings: Settings, **options: object) -> None:
        self._settings = settings
        tuned: dict[str, object] = {
            "batch_size": 1 << 19,
            "compression_type": "lz4",
            "max_request_size": MAX_MESSAGE_BYTES,
            "max_block_ms": 15_000,
            "delivery_timeout_ms": PATIENCE * 1000,
        }
        self._options = tuned | options
        self._producer: KafkaProducer | None = None

    @property
    def producer(self) -> KafkaProducer:
        self._producer = self._producer or connect(self._settings, KafkaProducer, **self._options)
        return self._producer

    def close(self) -> None:
        # Whatever has not been acknowledged by now belongs to a write that already raised.
        with suppress(errors.KafkaError):
            if self._producer:
                self._producer.close(timeout=0)

    def write(self, topic: str, messages: Iterable[Message], partitions: int | None = None) -> None:
        """Keys choose among the first `partitions`, or all, as in Kafka's Java client.

        After an error, some may be written.
        """
        with kafka_errors(self._settings):
            pending: deque[Any] = deque()
            try:
                for partition, records in self._batches(topic, messages, partitions):
                    pending.append(send_batch(self.producer, topic, partition, records))
                    if len(pending) > _BATCHES_IN_FLIGHT:
                        pending.popleft().get(PATIENCE + 5)
                # Neither a flush nor a commit fails because a send did, so each one is checked.
                for future in pending:
                    future.get(PATIENCE + 5)
            except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
                raise TooLargeError(
                    f"The topic {topic} refused a message as too large. "
                    f"Raise its max.message.bytes to {MAX_MESSAGE_BYTES}."
                ) from error

    def _batches(
        self, topic: str, messages: Iterable[Message], most: int | None
    ) -> Iterator[tuple[int, list[bytes]]]:
        existing = len(self.producer.partitions_for(topic))
        partitions, limit = min(most or existing, existing), self.producer.config["batch_size"]
        batches: list[list[bytes]] = [[] for _ in range(partitions)]
        sizes, unkeyed = [0] * partitions, random.randrange(partitions)
        for (key, value, headers), keyed in _with_partitions(messages, partitions):
            partition = unkeyed if key is None else keyed
            size = len(key or b"") + len(value or b"")
            if sizes[partition] and sizes[partition] + size > limit:
                yield partition, batches[partition]
                batches[partition], sizes[partition] = [], 0
                unkeyed = random.randrange(partitions)
            batch = batches[partition]
            batch.append(record := encode_record(len(batch), key, value, headers))
            sizes[partition] += len(record)
        yield from ((partition, batch) for partition, batch in enumerate(batches) if batch)


def _with_partitions(messages: Iterable[Message], partitions: int) -> Iterator[tuple[Message, int]]:
    for some in batched(messages, _KEYS_AT_ONCE, strict=False):
        keys = [key or b"" for key, _, _ in some]
        yield from zip(some, partitions_of(keys, partitions), strict=True)


def send_chunks(settings: Settings, chunks: Iterable[Chunk], *, create: bool = True) -> int:
    """Send the events and controls in their order, keyed by user. Returns how many there were."""
    with closing(Topics(settings)) as topics:
        if create:
            topics.create_missing([settings.events])
        topics.describe(settings.events)
    sent = 0
    with closing(Writer(settings)) as writer:
        for chunk in chunks:
            writer.write(settings.events, ((key, value, []) for key, value in chunk.messages()))
            sent += len(chunk.batch.accepted)
    return sent
