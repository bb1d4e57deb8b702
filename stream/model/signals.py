"""Counts arranged as signals: one row over the window's intervals for each user and concept."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, run_bounds

# Small enough that a shard's working arrays stay in the processor's cache.
SHARD_COMPONENTS = 2**17


@dataclass(frozen=True)
class Signals:
    """The signals of a shard of users, by user and then by concept. Every user has one or more."""

    counts: csr_array  # signals x intervals, oldest first
    concepts: Ints  # the concept of each signal
    profiles: Ints  # user u has the signals from profiles[u] to profiles[u + 1]
    start: int  # the first interval's number from the epoch

    @property
    def length(self) -> int:
        return int(self.counts.shape[1])

    @cached_property
    def moments(self) -> Ints:
        """For each component, a number that it shares with those of the same user and interval."""
        components = np.diff(self.counts.indptr[self.profiles])
        first: Ints = np.repeat(np.arange(len(components)) * self.length, components)
        return first + np.asarray(self.counts.indices, np.int64)

    def with_values(self, values: Floats) -> csr_array:
        """The signals with other values in place of their counts."""
        return csr_array((values, self.counts.indices, self.counts.indptr), self.counts.shape)

    def activity(self) -> tuple[Ints, Ints]:
        """The number of intervals in which each user has counts, and the intervals with any."""
        users, intervals = np.divmod(np.unique(self.moments), self.length)
        return np.bincount(users), np.flatnonzero(np.bincount(intervals))


def signal_shards(
    user: Ints, concept: Ints, interval: Ints, count: Ints, start: int, length: int
) -> list[Signals]:
    """Add up rows that come in any order, and cut the result into shards of consecutive users.

    Users are numbered from zero with no gaps, and intervals from zero at `start`.
    """
    if len(user) == 0:
        return []
    table = csr_array((count, (user, concept.astype(np.int64) * length + interval)))
    cuts = run_bounds(table.indptr[:-1] // SHARD_COMPONENTS)
    shards = []
    for low, high in pairwise(cuts):
        first, last = table.indptr[low], table.indptr[high]
        concepts, intervals = np.divmod(table.indices[first:last], length)
        rows = table.indptr[low : high + 1] - first
        owner = np.repeat(np.arange(high - low), np.diff(rows))
        bounds = run_bounds(owner << 32 | concepts)
        counts = csr_array(
            (
                table.data[first:last].astype(np.float64),
                intervals.astype(np.int32),
                bounds.astype(np.int32),
            ),
            (len(bounds) - 1, length),
        )
        shards.append(
            Signals(
                counts, concepts[bounds[:-1]].astype(np.int32), np.searchsorted(bounds, rows), start
            )
        )
    return shards
