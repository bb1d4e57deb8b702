"""The compacted topic for what must outlast retention, Redis and `reset`.

A marker's key holds all of it, so compaction removes only repeats and no order of writing matters.
The topic also has the little that keeps a resent dead letter from counting twice.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple, Self

from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.broker.writer import Message, Writer
from stream.events.controls import Marker
from stream.offsets import Mark, Partition, offset_in
from stream.settings import Settings

STRETCH = 2**16  # offsets

_MARKER = re.compile(rb"([0-9a-f]{16}) (forget|hide|show) (\d+(?:\.\d+)?(?:e-\d+)?)")
_REFUSED = re.compile(rb"refused (\S+) (\d+) (\d+)")
_PRESENT = b"1"


class Stretch(NamedTuple):
    """A run of offsets of an input partition. One is noted when a record in it is refused."""

    topic: str
    partition: int
    number: int

    @classmethod
    def of(cls, record: Any) -> Self:
        return cls(record.topic, record.partition, record.offset // STRETCH)


class ControlWriter:
    """Each call returns once Kafka has acknowledged it. Connects at the first write."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._writer = Writer(settings)

    def close(self) -> None:
        self._writer.close()

    def save(self, markers: Iterable[Marker] = (), refused: Iterable[Stretch] = ()) -> None:
        keys = {f"{one.target:016x} {one.action} {abs(one.time)!r}" for one in markers}
        keys |= {f"refused {one.topic} {one.partition} {one.number}" for one in refused}
        self._write([(key.encode(), _PRESENT, ()) for key in keys])

    def save_resent(self, ends: Mapping[Partition, Mark]) -> None:
        """Note how far the dead letters have been resent."""
        self._write([(_resent_key(p, end), b"%d" % end.offset, ()) for p, end in ends.items()])

    def _write(self, messages: list[Message]) -> None:
        if messages:
            self._writer.write(self._settings.controls, messages)


def markers_in(records: Iterable[Any]) -> Iterator[Marker]:
    for digest, action, time in _matching(_MARKER, records):
        yield Marker(action, int(digest, 16), float(time))  # type: ignore[arg-type]


def refused_in(records: Iterable[Any]) -> Iterator[Stretch]:
    for topic, partition, number in _matching(_REFUSED, records):
        yield Stretch(topic, int(partition), int(number))


class ForgottenUsers:
    """When each digest was last forgotten. Redis knows only until that has left the window."""

    def __init__(self) -> None:
        self._times: dict[int, float] = {}
        self._read_to: Mapping[Partition, Mark] = {}

    def read(self, topics: Topics) -> Mapping[int, float]:
        """Reads only what is new since the last call. Not safe for several threads."""
        ends = topics.ends(topics.settings.controls)
        if ends != self._read_to:
            starts = {p: offset_in(end.topic_id, self._read_to.get(p)) for p, end in ends.items()}
            kept = {p: start for p, start in starts.items() if 0 < start <= ends[p].offset}
            for action, target, time in markers_in(_read(topics, kept)):
                if action == "forget":
                    self._times[target] = max(time, self._times.get(target, time))
            self._read_to = ends
        return self._times


def read_resent(topics: Topics, ends: Mapping[Partition, Mark]) -> dict[Partition, int]:
    """The offsets that `save_resent` noted for the partitions of `ends`."""
    places = {_resent_key(partition, end): partition for partition, end in ends.items()}
    return {places[r.key]: int(r.value) for r in _read(topics) if r.key in places and r.value}


def _resent_key(partition: Partition, end: Mark) -> bytes:
    return f"resent {partition.topic} {partition.partition} {end.topic_id}".encode()


def _read(topics: Topics, starts: Mapping[Partition, int] = {}) -> Iterator[Any]:
    with closing(TopicReader(topics, topics.settings.controls, starts)) as reader:
        yield from reader.to_end()


def _matching(pattern: re.Pattern[bytes], records: Iterable[Any]) -> Iterator[list[str]]:
    for record in records:
        if record.value and (found := pattern.fullmatch(record.key or b"")):
            yield [part.decode() for part in found.groups()]
