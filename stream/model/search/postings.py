"""The inverted index: for each feature, the users who have it.

Each indexed user has a *slot*: their place in the index. A posting is 32 bits: a weight
times 2^31, rounded up far enough to leave its low bits to the slot. Read whole, it is thus a little
above the weight.
"""

from itertools import pairwise

import numpy as np

from stream.model.arrays import Ints, bounds_of
from stream.model.kernels import kernel, prefetch
from stream.model.threads import in_threads
from stream.model.vectors import Vectors, feature_ahead

TAIL = 1024  # the rank of every feature that is not among this many commonest


def holders_of(vectors: Vectors, rows: Ints) -> Ints:
    """For each feature, how many of the rows have it."""
    holders = np.zeros(len(vectors.concepts), np.int32)
    _count(vectors, rows, holders)
    return holders


@kernel
def _count(vectors: Vectors, rows: Ints, holders: Ints) -> None:
    for row in rows:
        for entry in range(vectors.bounds[row], vectors.bounds[row + 1]):
            prefetch(holders, feature_ahead(vectors, entry))
            holders[vectors.features[entry]] += 1


def rank_features(holders: Ints) -> Ints:
    """0 for the commonest feature, 1 for the next, and so on up to TAIL."""
    commonest = np.flatnonzero(holders >= np.sort(holders)[-TAIL:][:1])
    commonest = commonest[np.argsort(-holders[commonest])[:TAIL]]
    ranks = np.full(len(holders), TAIL, np.uint16)
    ranks[commonest] = np.arange(len(commonest))
    return ranks


def invert(
    vectors: Vectors, rows: Ints, holders: Ints, bits: int, threads: int, least: float = 0.0
) -> tuple[Ints, Ints]:
    """Bounds by feature, and postings with `bits` for a slot and no weight below `least`."""
    bounds = bounds_of(holders)
    postings, cursors = np.empty(bounds[-1], np.uint32), bounds.copy()
    cuts = np.searchsorted(bounds, np.linspace(0, bounds[-1], threads + 1))
    in_threads(
        lambda cut: _post(vectors, rows, cut[0], cut[1], bits, least, cursors, postings),
        list(pairwise(cuts)),
        threads,
    )
    return bounds, postings


@kernel
def pack(weight: float, key: int, bits: int) -> int:
    return (int(weight * 2**31) >> bits) + 1 << bits | key


@kernel
def _post(
    vectors: Vectors,
    rows: Ints,
    low: int,
    high: int,
    bits: int,
    least: float,
    cursors: Ints,
    postings: Ints,
) -> None:
    """Write the postings of the features from `low` to `high`."""
    features = vectors.features
    for slot, row in enumerate(rows):
        first, last = vectors.bounds[row], vectors.bounds[row + 1]
        while first < last and features[first] < low:
            first += 1
        while first < last and features[last - 1] >= high:
            last -= 1
        for entry in range(first, last):
            prefetch(postings, cursors[features[entry]])
        for entry in range(first, last):
            weight = max(vectors.weights[entry], least)
            postings[cursors[features[entry]]] = pack(weight, slot, bits)
            cursors[features[entry]] += 1
