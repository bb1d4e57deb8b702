"""Counts arranged as signals: one row over the window's intervals for each user and concept."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, bounds_of, run_bounds, sorting_order
from stream.model.threads import in_threads

# Few enough that a shard's working arrays stay in the processor's cache.
SHARD_ROWS = 2**16


class Counts(NamedTuple):
    """Rows in any order. Those with the same user, concept and interval add up."""

    user: Ints  # numbered from zero with no gaps
    concept: Ints
    interval: Ints  # zero for the window's first
    amount: Ints  # above zero


@dataclass(frozen=True)
class Signals:
    """The signals of a shard of users, by user and then by concept. Every user has one or more."""

    counts: csr_array  # signals x intervals, oldest first
    concepts: Ints  # the concept of each signal
    profiles: Ints  # user u has the signals from profiles[u] to profiles[u + 1]
    start: int  # the first interval's number from the epoch

    @property
    def users(self) -> int:
        return len(self.profiles) - 1

    @property
    def length(self) -> int:
        return int(self.counts.shape[1])

    def moments(self) -> Ints:
        """Each component's place in a flat table of users x intervals."""
        components = np.diff(self.counts.indptr[self.profiles])
        moments: Ints = np.repeat(np.arange(self.users) * self.length, components)
        moments += self.counts.indices
        return moments

    def activity(self) -> tuple[Ints, Ints]:
        """The number of intervals in which each user has counts, and the intervals with any."""
        active = np.zeros((self.users, self.length), np.bool_)
        active.flat[self.moments()] = True
        return active.sum(axis=1), np.flatnonzero(active.any(axis=0))


def with_values(matrix: csr_array, values: Floats) -> csr_array:
    """A matrix with other values in the same places."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def signal_shards(rows: Counts, start: int, length: int, threads: int) -> list[Signals]:
    """The signals over `length` intervals from `start`, in shards of consecutive users."""
    if len(rows.user) == 0:
        return []
    sizes = np.bincount(rows.user)
    # Each user counts for a little more, to keep a shard's table of users x intervals small.
    cuts = run_bounds(np.cumsum(sizes + length // 32) // SHARD_ROWS)
    shard_numbers = np.arange(len(cuts) - 1, dtype=np.min_scalar_type(len(cuts)))
    order = np.argsort(np.repeat(shard_numbers, np.diff(cuts))[rows.user], kind="stable")
    bounds = bounds_of(sizes)
    concepts = int(rows.concept.max()) + 1

    def shard(users: tuple[int, int]) -> Signals:
        own = order[bounds[users[0]] : bounds[users[1]]]
        signal = (rows.user[own].astype(np.int64) - users[0]) * concepts + rows.concept[own]
        return _signals(signal, concepts, rows.interval[own], rows.amount[own], start, length)

    return in_threads(shard, list(pairwise(cuts)), threads)


def _signals(
    signal: Ints, concepts: int, interval: Ints, count: Ints, start: int, length: int
) -> Signals:
    """`signal` is each row's place in a flat table of users x concepts."""
    component = signal * length + interval
    order = sorting_order(component)
    firsts = run_bounds(component[order])[:-1]
    totals = np.add.reduceat(count[order], firsts).astype(np.float64)
    signal, interval = signal[order[firsts]], interval[order[firsts]]
    bounds = run_bounds(signal).astype(np.int32)
    user, concept = np.divmod(signal[bounds[:-1]], concepts)
    counts = csr_array((totals, interval.astype(np.int32), bounds), (len(user), length))
    return Signals(counts, concept.astype(np.int32), run_bounds(user), start)
