"""The topic of records that could not be used: their original bytes, and why in the headers."""

from collections.abc import Sequence
from typing import Any

from stream.broker.writer import Message, TooLargeError, Writer
from stream.events.schema import MAX_RECORD_BYTES
from stream.settings import Settings

_MAX_KEY_BYTES = 4096
_SMALLEST_CUT = 256


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._writer: Writer | None = None

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def send(self, rejected: Sequence[tuple[Any, str]]) -> None:
        """Write each (record, reason) at least once, cut to what the topic takes."""
        if not rejected:
            return
        # A refused message must not poison the producer, as it can an idempotent one.
        self._writer = self._writer or Writer(self._settings, enable_idempotence=False)
        try:
            letters = (_letter(record, reason, MAX_RECORD_BYTES) for record, reason in rejected)
            self._writer.write(self._settings.dead_letters, letters)
        except TooLargeError:
            for record, reason in rejected:
                self._send_cut(self._writer, record, reason)

    def _send_cut(self, writer: Writer, record: Any, reason: str) -> None:
        limit = MAX_RECORD_BYTES
        while True:
            try:
                return writer.write(self._settings.dead_letters, [_letter(record, reason, limit)])
            except TooLargeError:
                if limit <= _SMALLEST_CUT:
                    raise
                limit //= 2


def _letter(record: Any, reason: str, limit: int) -> Message:
    value = record.value or b""
    headers = {
        "reason": reason,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
    }
    if resent := getattr(record, "resent", 0):
        headers["resent"] = resent
    if len(value) > limit:
        headers["cut-from-bytes"] = len(value)
    key = record.key and record.key[: min(limit, _MAX_KEY_BYTES)]
    return key, value[:limit], [(name, str(text).encode()) for name, text in headers.items()]
