"""From vectors to neighbours and reasons, for any block of users on its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stream.model.arrays import Ints, Mask
from stream.model.because import explain
from stream.model.blend import VOTERS
from stream.model.fast import order_postings
from stream.model.index import Index, build_index
from stream.model.search import Neighbours, search
from stream.model.vectors import Vectors

RECALL_SAMPLE = 500


class Found(NamedTuple):
    neighbours: Neighbours
    because: Ints  # rows x top x 3 concepts, padded with -1
    # Of the sampled rows: the entries of their exact lists, and how many of those were found.
    expected: int
    recalled: int


@dataclass(frozen=True)
class Finder:
    vectors: Vectors
    index: Index
    unnamed: Mask  # the concepts that are never given as a reason
    fast: bool

    @classmethod
    def build(
        cls,
        vectors: Vectors,
        listable: Mask,
        unnamed: Mask,
        depth: int,
        threads: int,
        *,
        fast: bool,
    ) -> Self:
        """For at least `depth` neighbours a user."""
        # What the fast search finds depends on its depth, and lists must not depend on whether
        # recommendations are made with them.
        index = build_index(vectors, listable, max(depth, VOTERS * fast), threads)
        if fast:
            order_postings(index, threads)
        return cls(vectors, index, unnamed, fast)

    def find(self, rows: Ints, top: int, threads: int, stages: dict[str, float]) -> Found:
        """The neighbours of some users, with reasons for the first `top`."""
        with timed(stages, "search"):
            found = search(self.vectors, self.index, rows, threads, fast=self.fast)
            expected, recalled = self._check(found, top, threads) if self.fast else (0, 0)
        with timed(stages, "explain"):
            listed = found.users[:, :top]
            because = explain(self.vectors, found.rows, listed, self.unnamed, threads)
        return Found(found, because, expected, recalled)

    def _check(self, found: Neighbours, top: int, threads: int) -> tuple[int, int]:
        """Against the exact search, which reads the same index, for evenly spaced users."""
        sampled = found.rows % max(len(self.index.slots) // RECALL_SAMPLE, 1) == 0
        exact = search(self.vectors, self.index, found.rows[sampled], threads)
        expected = _pairs(exact.rows, exact.users[:, :top])
        recalled = np.isin(expected, _pairs(found.rows[sampled], found.users[sampled, :top]))
        return len(expected), int(recalled.sum())


def _pairs(rows: Ints, neighbours: Ints) -> Ints:
    pairs: Ints = (rows[:, None] << 32 | neighbours)[neighbours >= 0]
    return pairs


@contextmanager
def timed(stages: dict[str, float], name: str) -> Iterator[None]:
    """Add the wall seconds of a block to those of a stage."""
    began = time.perf_counter()
    yield
    stages[name] = stages.get(name, 0) + time.perf_counter() - began
