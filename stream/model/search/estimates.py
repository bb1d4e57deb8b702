"""Estimates of one user's scores: whole numbers, never below the true score and barely above it.

They decide who is worth scoring exactly and are never published.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel, prefetch, prefetch_run
from stream.model.search.index import BANDS, HEADS, TAIL, Index
from stream.model.topk import MILLION
from stream.model.vectors import Vectors

PER_MILLIONTH = 16
ONE = PER_MILLIONTH * MILLION  # a score of 1
LOOKAHEAD = 4  # features


class Query(NamedTuple):
    """One thread's copy of the user whose list is being made."""

    bands: Ints  # entry -> its band
    head: Ints  # rank -> the weight, for the features not yet scattered
    energy: Floats  # head -> its squared norm
    work: Ints  # band -> the postings of the user's features in it
    pending: Ints  # the entries being scattered


def query_scratch(vectors: Vectors) -> Query:
    return Query(
        np.empty(vectors.longest, np.uint8),
        np.zeros(TAIL + 1, np.uint32),
        np.zeros(HEADS + 1),
        np.zeros(HEADS + 1, np.int64),
        np.empty(vectors.longest, np.int64),
    )


@kernel
def survey(vectors: Vectors, index: Index, query: Query, user: int) -> int:
    """Make `user` the query. Returns the most by which an estimate can be above a score."""
    low, high = vectors.bounds[user], vectors.bounds[user + 1]
    query.head[:] = 0
    query.energy[:] = 0
    query.work[:] = 0
    for entry in range(low, high):
        prefetch(index.ranks, vectors.features[entry])
        prefetch(index.bounds, vectors.features[entry])
    mass = 0.0
    for entry in range(low, high):
        feature, weight = vectors.features[entry], vectors.weights[entry]
        rank = index.ranks[feature]
        band = query.bands[entry - low] = BANDS[rank]
        query.head[rank] = factor(weight)
        query.energy[band] += weight * weight
        query.work[band] += index.bounds[feature + 1] - index.bounds[feature]
        mass += weight
    for head in range(HEADS):
        query.energy[head + 1] += query.energy[head]
    # A packed weight is up to 2^(bits - 30) too high, and each product is rounded up twice.
    return int(mass * ONE * (1 << index.slot_bits) / 2**30) + 2 * int(high - low) + 2


@kernel
def scatter(
    vectors: Vectors, index: Index, query: Query, user: int, head: int, done: int, sums: Ints
) -> None:
    """Add to `sums`, by slot, what the features in head `done` but not in `head` add to scores."""
    low, bounds, features = vectors.bounds[user], index.bounds, vectors.features
    count = 0
    for entry in range(low, vectors.bounds[user + 1]):
        query.pending[count] = entry
        count += (head < query.bands[entry - low]) & (query.bands[entry - low] <= done)
    for at in range(count):
        prefetch(index.postings, bounds[features[query.pending[at]]])
    slot_mask = np.uint32((1 << index.slot_bits) - 1)
    for at in range(count):
        if at + LOOKAHEAD < count:
            ahead = features[query.pending[at + LOOKAHEAD]]
            prefetch_run(index.postings, bounds[ahead], bounds[ahead + 1])
        feature = features[query.pending[at]]
        weight = factor(vectors.weights[query.pending[at]])
        query.head[index.ranks[feature]] = 0
        postings = index.postings[bounds[feature] : bounds[feature + 1]]
        for place in range(len(postings)):
            sums[postings[place] & slot_mask] += rounded_up(weight * postings[place])


@kernel
def complete(index: Index, query: Query, slots: Ints, estimates: Ints) -> None:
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
