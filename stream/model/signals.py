"""Counts arranged as signals: one row over the window's intervals for each user and concept."""

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, Mask, bounds_of, marked, run_bounds, sorting_order
from stream.model.kernels import kernel
from stream.model.threads import in_threads

# Few enough that a chunk's working arrays stay in the processor's cache.
CHUNK_ROWS = 2**16


class Counts(NamedTuple):
    """Rows in any order. Those with the same user, concept and interval add up."""

    user: Ints  # numbered from zero with no gaps
    concept: Ints
    interval: Ints  # zero for the window's first
    amount: Ints  # above zero

    def where(self, kept: Mask) -> Counts:
        return self if kept.all() else Counts(*(column[kept] for column in self))


@dataclass(frozen=True)
class Signals:
    """The signals of a chunk of users, by user and then by concept. Every user has one or more."""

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

    def activity(self) -> Ints:
        """The number of intervals in which each user has counts."""
        active = marked(self.moments(), self.users * self.length)
        return np.asarray(np.count_nonzero(active.reshape(self.users, self.length), axis=1))


def with_values(matrix: csr_array, values: Floats) -> csr_array:
    """A matrix with other values in the same places."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def signal_chunks(rows: Counts, start: int, length: int, threads: int) -> list[Signals]:
    """The signals over `length` intervals from `start`, in chunks of consecutive users."""
    if len(rows.user) == 0:
        return []
    sizes = np.zeros(int(rows.user.max()) + 1, np.int64)
    _tally(rows.user, sizes)
    # Each user counts for a little more, to keep a chunk's table of users x intervals small.
    cuts = run_bounds(np.cumsum(sizes + length // 32) // CHUNK_ROWS)
    bounds, concepts = bounds_of(sizes)[cuts], int(rows.concept.max()) + 1
    chunk_of = np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))
    components, amounts = np.empty(len(rows.user), np.int64), np.empty_like(rows.amount)
    _deal(rows, chunk_of, cuts, concepts, length, bounds.copy(), components, amounts)

    def chunk(own: slice) -> Signals:
        return _signals(components[own], amounts[own], concepts, start, length)

    return in_threads(chunk, list(starmap(slice, pairwise(bounds))), threads)


def _signals(component: Ints, amount: Ints, concepts: int, start: int, length: int) -> Signals:
    """`component` is each row's place in a flat table of users x concepts x intervals."""
    order = sorting_order(component)
    component = component[order]
    firsts = run_bounds(component)[:-1]
    totals = np.add.reduceat(amount[order], firsts, dtype=np.int64).astype(np.float64)
    signal, interval = _quotient_and_rest(component[firsts], length)
    bounds = run_bounds(signal).astype(np.int32)
    user, concept = _quotient_and_rest(signal[bounds[:-1]], concepts)
    counts = csr_array((totals, interval, bounds), (len(user), length))
    return Signals(counts, concept, run_bounds(user), start)


def _quotient_and_rest(numbers: Ints, divisor: int) -> tuple[Ints, Ints]:
    quotient = numbers // divisor  # unlike `divmod`, this runs on vector instructions
    return quotient, (numbers - quotient * divisor).astype(np.int32)


@kernel
def _tally(numbers: Ints, totals: Ints) -> None:
    """`np.bincount`, without its copy of the numbers in 64 bits."""
    for number in numbers:
        totals[number] += 1


@kernel
def _deal(
    rows: Counts,
    chunk_of: Ints,
    firsts: Ints,
    concepts: int,
    length: int,
    cursors: Ints,
    components: Ints,
    amounts: Ints,
) -> None:
    """Write each row at the cursor of its chunk. `firsts` has each chunk's first user."""
    for row in range(len(rows.user)):
        chunk = chunk_of[rows.user[row]]
        signal = (rows.user[row] - firsts[chunk]) * concepts + rows.concept[row]
        components[cursors[chunk]] = signal * length + rows.interval[row]
        amounts[cursors[chunk]] = rows.amount[row]
        cursors[chunk] += 1
