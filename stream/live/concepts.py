"""The concepts that the most users have mentioned lately, kept current as counts arrive."""

import heapq
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests, digests
from stream.model.arrays import Ints, grown
from stream.model.kernels import kernel
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.labels import without_labels
from stream.pipeline.trending import TRENDING_INTERVALS
from stream.timeline.window import Window

TRENDING_CONCEPTS = 100
# A user, a concept, and a bit for each interval in which they met, from the oldest.
_PAIR = np.dtype([("user", np.uint64), ("concept", np.int32), ("intervals", np.uint8)])


class ConceptTrend(NamedTuple):
    concept: str
    users: int  # distinct, over the last seven intervals
    users_by_interval: list[int]


class ConceptTrends:
    """Not safe for threads. Nothing expires here: when the window moves, make another."""

    def __init__(self, window: Window, erasures: Erasures) -> None:
        self._recent = replace(window, length=min(window.length, TRENDING_INTERVALS))
        self._erasures = erasures
        self._numbers: dict[str, int] = {}
        self._names: list[str] = []
        self._pairs, self._size = np.zeros(0, _PAIR), 0
        self._table = np.zeros(1, np.int32)  # a hash table of the pairs' numbers, from 1
        self._users = np.zeros(0, np.int32)
        self._by_interval = np.zeros((0, self._recent.length), np.int32)
        self._leading: list[ConceptTrend] | None = []

    def add(self, counts: pa.Table) -> None:
        recent = without_labels(rows_of_kinds(rows_within(counts, self._recent), ()))
        for rows in recent.to_batches():
            users, concepts = _distinct(rows["user"]), _distinct(rows["concept"])
            pairs = self._number_pairs(
                digests(users.dictionary)[users.indices.to_numpy()],
                self._number_concepts(concepts.dictionary)[concepts.indices.to_numpy()],
            )
            bits = (1 << rows["interval"].to_numpy() - self._recent.start).astype(np.uint8)
            self._tally(touched := np.unique(pairs), -1)
            np.bitwise_or.at(self._pairs["intervals"], pairs, bits)
            self._tally(touched, 1)

    def set_erasures(self, erasures: Erasures) -> None:
        forgotten = dict(erasures.forgotten.items() ^ self._erasures.forgotten.items())
        changed = np.fromiter(erasures.hidden ^ self._erasures.hidden | forgotten.keys(), np.uint64)
        touched = np.flatnonzero(np.isin(self._pairs["user"][: self._size], changed))
        self._tally(touched, -1)
        self._erasures = erasures
        self._tally(touched, 1)

    def leading(self) -> list[ConceptTrend]:
        """By falling users, and then by code point."""
        if self._leading is None:
            self._leading = [
                ConceptTrend(self._names[n], int(self._users[n]), self._by_interval[n].tolist())
                for n in self._best_shown()
            ]
        return self._leading

    def _best_shown(self) -> list[int]:
        wanted = TRENDING_CONCEPTS
        while True:
            best = self._best(wanted)
            names = pa.array([self._names[number] for number in best], pa.string())
            shown = np.array(best, int)[~hidden_concepts(names, self._erasures)]
            if len(shown) >= TRENDING_CONCEPTS or len(best) < wanted:
                return list(shown[:TRENDING_CONCEPTS].tolist())
            wanted *= 4

    def _best(self, wanted: int) -> list[int]:
        users, name = self._users, self._names.__getitem__
        least = max(np.partition(users, -wanted)[-wanted] if len(users) > wanted else 0, 1)
        above = sorted(np.flatnonzero(users > least).tolist(), key=lambda n: (-users[n], name(n)))
        tied = np.flatnonzero(users == least).tolist()
        return (above + heapq.nsmallest(wanted, tied, key=name))[:wanted]

    def _tally(self, pairs: Ints, sign: int) -> None:
        """Add some pairs to their concepts' users, or take them away."""
        found, erasures, length = self._pairs[pairs], self._erasures, self._recent.length
        bits = found["intervals"]
        for row in np.flatnonzero(np.isin(found["user"], erasures.all_digests)).tolist():
            user = int(found["user"][row])
            erased = erasures.forgotten.get(user, -1) + 1 - self._recent.start
            erased = length if user in erasures.hidden else min(max(erased, 0), length)
            bits[row] = bits[row] >> erased << erased
        step = np.int32(sign)
        np.add.at(self._users, found["concept"][bits > 0], step)
        for interval in range(length):
            np.add.at(
                self._by_interval[:, interval], found["concept"][bits >> interval & 1 > 0], step
            )
        self._leading = None

    def _number_concepts(self, names: pa.Array) -> Ints:
        known, first, given = self._numbers, len(self._names), names.to_pylist()
        numbers = np.array([known.setdefault(name, len(known)) for name in given], np.int32)
        self._names += [given[place] for place in np.flatnonzero(numbers >= first).tolist()]
        self._users = grown(self._users, len(known))
        self._by_interval = grown(self._by_interval, len(known))
        return numbers

    def _number_pairs(self, users: Digests, concepts: Ints) -> Ints:
        self._pairs = grown(self._pairs, most := self._size + len(users))
        if len(self._table) < 2 * most:
            self._table, old = np.zeros(2 << most.bit_length(), np.int32), self._pairs[: self._size]
            again = old["user"].copy(), old["concept"].copy()
            _enter(*again, self._table, self._pairs, 0, np.empty(len(old), np.int32))
        numbers = np.empty(len(users), np.int32)
        self._size = _enter(users, concepts, self._table, self._pairs, self._size, numbers)
        return numbers


def _distinct(names: pa.DictionaryArray) -> pa.DictionaryArray:
    """With no name twice, and no long dictionary for a few rows."""
    return names.dictionary_decode().dictionary_encode()


@kernel
def _enter(
    users: Digests, concepts: Ints, table: Ints, pairs: np.ndarray, size: int, numbers: Ints
) -> int:
    """Number the pairs, adding new ones to the `size` that there are. Returns the new size."""
    last = len(table) - 1
    for row in range(len(users)):
        user, concept = users[row], concepts[row]
        mixed = (user + np.uint64(concept)) * np.uint64(0x9E3779B97F4A7C15)
        at = np.int64(mixed >> np.uint64(32)) & last
        while table[at] and (
            pairs[table[at] - 1]["user"] != user or pairs[table[at] - 1]["concept"] != concept
        ):
            at = at + 1 & last
        if not table[at]:
            pairs[size]["user"], pairs[size]["concept"] = user, concept
            table[at] = size = size + 1
        numbers[row] = table[at] - 1
    return size
