"""Writing to Kafka such that a call returns only once every message is acknowledged."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from stream.broker.connection import connect, kafka_errors
from stream.broker.topics import MAX_MESSAGE_BYTES
from stream.errors import StreamError
from stream.settings import Settings

Headers = list[tuple[str, bytes]]
Message = tuple[bytes | None, bytes | None, Headers]  # key, value, headers

PATIENCE = 30


class TooLargeError(StreamError):
    """The topic takes no message of this size."""


class Writer:
    def __init__(self, settings: Settings, **options: object) -> None:
        self._settings = settings
        tuned: dict[str, object] = {
            "batch_size": 1 << 19,
            "linger_ms": 50,
            "compression_type": "lz4",
            "max_request_size": MAX_MESSAGE_BYTES,
            "max_block_ms": 15_000,
            "delivery_timeout_ms": PATIENCE * 1000,
        }
        self.producer = connect(settings, KafkaProducer, **tuned | options)

    def close(self) -> None:
        # Whatever has not been acknowledged by now belongs to a write that already raised.
        with suppress(errors.KafkaError):
            self.producer.close(timeout=0)

    def write(self, topic: str, messages: Iterable[Message]) -> None:
        """After an error, some of the messages may have been written."""
        send = self.producer.send
        with kafka_errors(self._settings):
            try:
                futures: list[Any] = [
                    send(topic, value, key, headers) for key, value, headers in messages
                ]
                self.producer.flush(PATIENCE + 5)
                # Neither a flush nor a commit fails because a send did.
                for future in futures:
                    if not future.succeeded():
                        future.get(0)
            except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
                raise TooLargeError(
                    f"The topic {topic} refused a message as too large. "
                    f"Raise its max.message.bytes to {MAX_MESSAGE_BYTES}."
                ) from error
