"""An index of the dead-letter topic, for totals by reason and for paging.

It keeps each letter's place and general reason, and none of its text.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stream.broker.dead_letters import Letter, letter_of
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.offsets import Partition

# The newest of each partition. Older ones are reported as unread.
_MOST_LETTERS = 250_000
_MOST_REASONS = 1000
_OTHER = "other reasons"
# The first step of every update takes in the longest page, however long that takes.
LONGEST_PAGE = 200
_SECONDS_AN_UPDATE = 1.0

_ROW = np.dtype(
    [("time", "i8"), ("partition", "i4"), ("offset", "i8"), ("reason", "i2"), ("identity", "i8")]
)
_PARTICULARS = (
    (r"^(invalid JSON).*", r"\1"),
    (r'".*"', '"…"'),
    (r"\[\d+\]", "[…]"),
    (r"^post \d+", "a post"),
)


class Place(NamedTuple):
    """Where a letter is. Places sort from the oldest letter to the newest."""

    time: int  # in milliseconds
    partition: int
    offset: int


def in_general(reason: str) -> str:
    """The reason without what it quotes of the record."""
    for pattern, replacement in _PARTICULARS:
        reason = re.sub(pattern, replacement, reason, flags=re.DOTALL)
    return reason


class LetterIndex:
    """Not safe for several threads. After an error it can be updated again."""

    def __init__(self) -> None:
        self._start_over("")

    def _start_over(self, topic_id: str) -> None:
        self._topic_id = topic_id
        self._rows = np.empty(0, _ROW)  # newest first
        self._reasons: dict[str, int] = {}
        self._ends: dict[Partition, int] = {}
        self._unread: dict[Partition, list[range]] = defaultdict(list)  # oldest first
        self._passed_over = 0

    @property
    def unread(self) -> int:
        """Letters of the topic that are not in the totals."""
        return self._passed_over + sum(len(one) for own in self._unread.values() for one in own)

    def totals(self) -> dict[str, int]:
        """By general reason, the commonest first."""
        counts = np.bincount(self._rows["reason"], minlength=len(self._reasons)).tolist()
        found = sorted(zip(self._reasons, counts, strict=True), key=lambda one: -one[1])
        return {reason: count for reason, count in found if count}

    def newest(self, limit: int, reason: str | None, before: Place | None) -> list[Place]:
        rows = self._rows
        wanted = np.ones(len(rows), bool)
        if reason is not None:
            wanted &= rows["reason"] == self._reasons.get(reason, -1)
        if before:
            older = np.zeros(len(rows), bool)
            for name, value in reversed(before._asdict().items()):
                older = (rows[name] < value) | (rows[name] == value) & older
            wanted &= older
        return [Place(*row[:3]) for row in rows[np.flatnonzero(wanted)[:limit]].tolist()]

    def update(self, topics: Topics, reader: TopicReader) -> None:
        """Read on for about a second, the newest letters first."""
        self._follow(topics)
        deadline, step = time.monotonic() + _SECONDS_AN_UPDATE, LONGEST_PAGE
        parts = []
        try:
            while any(self._unread.values()):
                for partition, unread in self._unread.items():
                    if unread:
                        parts.append(self._read(reader, partition, unread[-1][-step:]))
                        unread[-1:] = filter(None, [unread[-1][:-step]])
                if time.monotonic() > deadline:
                    break
                step *= 2
        finally:
            if parts:
                self._add(np.concatenate([self._rows, *parts]))

    def _follow(self, topics: Topics) -> None:
        """Take note of what was written, and drop what has left the topic."""
        name = topics.settings.dead_letters
        starts, ends = topics.starts(name), topics.ends(name)
        for partition, end in ends.items():
            if end.topic_id != self._topic_id or end.offset < self._ends.get(partition, 0):
                self._start_over(end.topic_id)
        self._passed_over = 0
        for partition, end in ends.items():
            start = starts.get(partition, 0)
            first = max(start, end.offset - _MOST_LETTERS)
            spans = [*self._unread[partition], range(self._ends.get(partition, 0), end.offset)]
            kept = (range(max(span.start, first), span.stop) for span in spans)
            self._unread[partition], self._ends[partition] = list(filter(None, kept)), end.offset
            self._passed_over += first - start
            gone = (self._rows["partition"] == partition.partition) & (self._rows["offset"] < first)
            if gone.any():
                self._rows = self._rows[~gone]

    def _read(self, reader: TopicReader, partition: Partition, offsets: range) -> np.ndarray:
        rows = (
            (record.timestamp, record.partition, record.offset, self._code(one), one.identity)
            for record in reader.between(partition, offsets)
            if (one := letter_of(record))
        )
        return np.fromiter(rows, _ROW)

    def _code(self, letter: Letter) -> int:
        reason = letter.reason if letter.reason in self._reasons else in_general(letter.reason)
        if reason not in self._reasons and len(self._reasons) >= _MOST_REASONS:
            reason = _OTHER
        return self._reasons.setdefault(reason, len(self._reasons))

    def _add(self, rows: np.ndarray) -> None:
        rows = rows[np.lexsort([rows[name] for name in reversed(Place._fields)])[::-1]]
        # Letters are written at least once, so a record can have several.
        self._rows = rows[np.sort(np.unique(rows["identity"], return_index=True)[1])]


def read_letters(
    reader: TopicReader, topic: str, places: Sequence[Place]
) -> Iterator[tuple[Place, Letter]]:
    """Those that the topic still holds, one at a time and in any order."""
    in_order = enumerate(sorted((place.partition, place.offset) for place in places))
    for (partition, _), run in groupby(in_order, lambda one: (one[1][0], one[1][1] - one[0])):
        offsets = [offset for _, (_, offset) in run]
        wanted = range(offsets[0], offsets[-1] + 1)
        for record in reader.between(Partition(topic, partition), wanted):
            if letter := letter_of(record):
                yield Place(record.timestamp, partition, record.offset), letter
