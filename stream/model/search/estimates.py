"""Estimates of one user's scores: whole numbers, never below the true score and barely above it.

They decide who is worth scoring exactly and are never published.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel, prefetch, prefetch_run
from stream.model.search.index import BANDS, HEADS, PruningIndex
from stream.model.search.postings import TAIL
from stream.model.topk import MILLION
from stream.model.vectors import Vectors

PER_MILLIONTH = 16
ONE = PER_MILLIONTH * MILLION  # a score of 1
TILE = 2**17  # slots whose sums stay in the processor's cache; a power of two
LOOKAHEAD = 3  # features
UNROLLED = 8  # postings added between two tests for the end of a tile
AHEAD = 256  # postings that are on their way from memory


class Query(NamedTuple):
    """One thread's copy of the user whose list is being made. Its features come rarest first."""

    energy: Floats  # head -> its squared norm
    work: Ints  # band -> the postings of the user's features in it
    outside: Ints  # head -> how many of the features are outside it
    ranks: Ints
    factors: Ints
    cursors: Ints  # the next of each feature's postings to scatter
    ends: Ints
    head: Ints  # rank -> the factor, for the features that are left out of the scattering


def query_scratch(queries: Vectors) -> Query:
    return Query(
        np.zeros(HEADS + 1),
        np.zeros(HEADS + 1, np.int64),
        np.zeros(HEADS + 1, np.int64),
        np.empty(queries.longest, np.uint16),
        np.empty(queries.longest, np.uint64),
        np.empty(queries.longest, np.uint64),
        np.empty(queries.longest, np.uint64),
        np.zeros(TAIL + 1, np.uint32),
    )


@kernel
def survey(queries: Vectors, index: PruningIndex, query: Query, row: int) -> int:
    """Make a row the query. Returns the most by which an estimate can be above a score."""
    low, high = queries.bounds[row], queries.bounds[row + 1]
    query.head[:] = 0
    query.energy[:] = 0
    query.work[:] = 0
    query.outside[:] = 0
    for entry in range(low, high):
        prefetch(index.ranks, queries.features[entry])
        prefetch(index.bounds, queries.features[entry])
    # A counting sort by band, which leaves `outside` at the start of each.
    for entry in range(low, high):
        query.outside[BANDS[index.ranks[queries.features[entry]]]] += 1
    for band in range(HEADS - 1, -1, -1):
        query.outside[band] += query.outside[band + 1]
    mass = 0.0
    for entry in range(low, high):
        feature, weight = queries.features[entry], queries.weights[entry]
        band = BANDS[index.ranks[feature]]
        at = query.outside[band] = query.outside[band] - 1
        query.ranks[at], query.factors[at] = index.ranks[feature], factor(weight)
        query.cursors[at], query.ends[at] = index.bounds[feature], index.bounds[feature + 1]
        prefetch(index.postings, index.bounds[feature])
        query.energy[band] += weight * weight
        query.work[band] += index.bounds[feature + 1] - index.bounds[feature]
        mass += weight
    for head in range(HEADS):
        query.energy[head + 1] += query.energy[head]
    # A packed weight is up to 2^(bits - 30) too high, and each product is rounded up twice.
    return int(mass * ONE * (1 << index.slot_bits) / 2**30) + 2 * int(high - low) + 2


@kernel
def leave_out(query: Query, head: int) -> None:
    """Make `complete` add the features in this head."""
    for at in range(query.outside[HEADS - 1], query.outside[0]):
        query.head[query.ranks[at]] = query.factors[at] * np.uint64(at >= query.outside[head])


@kernel
def scatter(
    index: PruningIndex, query: Query, head: int, done: int, first: int, sums: Ints
) -> None:
    """Add to a tile's sums what the features in head `done` but not in `head` add to scores.

    The tile starts at the slot `first`. A feature's tiles must come in order.
    """
    postings, mask = index.postings, np.uint64((1 << index.slot_bits) - 1)
    place, stop = np.uint64(TILE - 1) & mask, np.uint64(first + TILE)
    one, step, ahead = np.uint64(1), np.uint64(UNROLLED), np.uint64(AHEAD)
    last = query.outside[head] - 1
    for feature in range(query.outside[done], last + 1):
        soon = min(feature + LOOKAHEAD, last)
        low = query.cursors[soon]
        prefetch_run(postings, low, min(low + ahead, query.ends[soon]))
        at, end, weight = query.cursors[feature], query.ends[feature], query.factors[feature]
        while at + step <= end and postings[at + step - one] & mask < stop:
            prefetch(postings, at + ahead)
            for lane in range(step):
                posting = postings[at + lane]
                sums[posting & place] += rounded_up(weight * posting)
            at += step
        while at < end and postings[at] & mask < stop:
            sums[postings[at] & place] += rounded_up(weight * postings[at])
            at += one
        query.cursors[feature] = at


@kernel
def complete(index: PruningIndex, query: Query, slots: Ints, estimates: Ints) -> None:
    """Add to the estimates for some slots what the features not scattered add."""
    bounds = index.head_bounds
    for at in range(len(slots)):
        prefetch(bounds, slots[at])
    for at in range(len(slots)):
        prefetch_run(index.head_rows, bounds[slots[at]], bounds[slots[at] + 1])
    for at in range(len(slots)):
        row = index.head_rows[bounds[slots[at]] : bounds[slots[at] + 1]]
        total = np.uint64(0)
        for place in range(len(row)):
            total += query.head[row[place] & np.uint32(TAIL - 1)] * np.uint64(row[place])
        estimates[at] += rounded_up(total)


@kernel
def factor(weight: float) -> np.uint64:
    """What a packed weight is multiplied by, so that the product is in estimates times 2^32."""
    return np.uint64(weight * 2 * ONE + 1)


@kernel
def rounded_up(product: np.uint64) -> np.int32:
    return np.int32((product >> np.uint64(32)) + np.uint64(1))
