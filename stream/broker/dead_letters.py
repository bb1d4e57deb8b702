"""The topic of refused records, with the reason in their headers: writing and listing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from heapq import nlargest
from typing import Any, NamedTuple

from stream.broker.internals.expansion import CutValue
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.broker.writer import Message, TooLargeError, Writer
from stream.events.limits import MAX_RECORD_BYTES
from stream.settings import Settings

_MAX_KEY_BYTES = 4096
_SMALLEST_CUT = 256


class DeadLetterWriter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # A refused message must not poison the producer, as it can an idempotent one.
        self._writer = Writer(settings, enable_idempotence=False)

    def close(self) -> None:
        self._writer.close()

    def send(self, rejected: Sequence[tuple[Any, str]]) -> None:
        """Write each (record, reason) at least once, cut to what the topic takes."""
        if not rejected:
            return
        try:
            letters = (_letter(record, reason, MAX_RECORD_BYTES) for record, reason in rejected)
            self._writer.write(self._settings.dead_letters, letters)
        except TooLargeError:
            for record, reason in rejected:
                self._send_cut(record, reason)

    def _send_cut(self, record: Any, reason: str) -> None:
        limit = MAX_RECORD_BYTES
        while True:
            try:
                letter = _letter(record, reason, limit)
                return self._writer.write(self._settings.dead_letters, [letter])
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
        headers["cut-from-bytes"] = value.size if isinstance(value, CutValue) else len(value)
    key = record.key and record.key[: min(limit, _MAX_KEY_BYTES)]
    return key, value[:limit], [(name, str(text).encode()) for name, text in headers.items()]


class Letter(NamedTuple):
    written_at: float
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp: int
    resent: int  # how often it has been tried again here
    cut_from_bytes: int | None
    key: bytes | None
    value: bytes

    @property
    def identity(self) -> int:
        """The same for each letter about one record, whenever and why it was written."""
        return hash(self[2:])


def recent_letters(topics: Topics, limit: int) -> list[Letter]:
    """The newest `limit` dead letters, newest first. Reads no more than that of each partition."""
    name = topics.settings.dead_letters
    starts = topics.starts(name)
    offsets = {p: max(end.offset - limit, starts[p]) for p, end in topics.ends(name).items()}
    with closing(TopicReader(topics, name, offsets)) as reader:
        return nlargest(
            limit, distinct_letters(reader.to_end()), lambda one: (one.written_at, one.offset)
        )


def distinct_letters(records: Iterable[Any]) -> Iterator[Letter]:
    """Dead letters are written at least once, so a record can have several."""
    seen: set[int] = set()
    for letter in filter(None, map(letter_of, records)):
        if letter.identity not in seen:
            seen.add(letter.identity)
            yield letter


def letter_of(record: Any) -> Letter | None:
    """None for a record that another program wrote."""
    headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
    try:
        return Letter(
            record.timestamp / 1000,
            headers["reason"],
            headers["topic"],
            int(headers["partition"]),
            int(headers["offset"]),
            int(headers["timestamp"]),
            int(headers.get("resent", 0)),
            int(headers.get("cut-from-bytes", 0)) or None,
            record.key,
            record.value or b"",
        )
    except KeyError, ValueError:
        return None
