"""The search among few users: a plain sparse product in float64.

It adds a pair's products in the order of their features, as `scoring.py` does, so all searches
give the same scores bit for bit.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, bounds_of
from stream.model.kernels import inlined, kernel
from stream.model.search.flags import Flags, flag_scratch, flagged
from stream.model.search.postings import holders_of
from stream.model.topk import key_of, least_score, millionths, offer
from stream.model.vectors import Group, Vectors

CHUNK = 1024  # the most slots that are scanned before the floor can rise
SCANNED_PER_POSTING = 4  # sums that a scan reads in the time of one look-up


class ProductIndex(NamedTuple):
    depth: int  # the length of a row of keys
    group: Group
    users: Ints  # slot -> user
    bounds: Ints  # feature -> its run of `slots` and `weights`
    slots: Ints
    weights: Floats


def product_index(group: Group, rows: Ints, depth: int) -> ProductIndex:
    bounds = bounds_of(holders_of(group.vectors, rows))
    slots, weights = np.empty(bounds[-1], np.uint16), np.empty(bounds[-1])
    index = ProductIndex(depth, group, group.users[rows], bounds, slots, weights)
    _post(group.vectors, rows, index, bounds.copy())
    return index


@kernel
def _post(vectors: Vectors, rows: Ints, index: ProductIndex, cursors: Ints) -> None:
    for slot, row in enumerate(rows):
        for entry in range(vectors.bounds[row], vectors.bounds[row + 1]):
            at = cursors[vectors.features[entry]]
            index.slots[at], index.weights[at] = slot, vectors.weights[entry]
            cursors[vectors.features[entry]] = at + 1


def offer_all(queries: Vectors, index: ProductIndex, rows: Ints, keys: Ints) -> None:
    """Offer the index's users to the keys of these rows."""
    sums, places = np.zeros(len(index.users)), np.empty(CHUNK, np.int64)
    _search(queries, index, sums, flag_scratch(CHUNK), places, rows, keys)


@kernel
def _search(
    queries: Vectors,
    index: ProductIndex,
    sums: Floats,
    flags: Flags,
    places: Ints,
    rows: Ints,
    keys: Ints,
) -> None:
    for row in rows:
        low, high, work = queries.bounds[row], queries.bounds[row + 1], 0
        for entry in range(low, high):
            slots, weights = _postings(index, queries.features[entry])
            weight, work = queries.weights[entry], work + len(slots)
            for at in range(len(slots)):
                sums[slots[at]] += weight * weights[at]

        if work * SCANNED_PER_POSTING > len(sums):
            _scan(index.users, sums, flags, places, keys[row])
            continue
        for entry in range(low, high):
            slots = _postings(index, queries.features[entry])[0]
            _offer(index.users, sums, slots, keys[row])


@inlined
def _postings(index: ProductIndex, feature: int) -> tuple[Ints, Floats]:
    low, high = index.bounds[feature], index.bounds[feature + 1]
    return index.slots[low:high], index.weights[low:high]


@kernel
def _scan(users: Ints, sums: Floats, flags: Flags, places: Ints, best: Ints) -> None:
    """Offer the sums that meet the floor, and clear them all. Chunks grow as the floor rises."""
    start = 0
    while start < len(sums):
        chunk, floor = sums[start : start + min(start + 64, CHUNK)], least_score(best)
        for at in range(len(chunk)):
            passed = chunk[at] >= floor
            flags.marks[at], chunk[at] = passed, chunk[at] if passed else 0
        _offer(users[start:], chunk, places[: flagged(flags, len(chunk), places)], best)
        start += len(chunk)


@inlined
def _offer(users: Ints, sums: Floats, slots: Ints, best: Ints) -> None:
    """Offer the sums of some slots, and clear them."""
    for at in range(len(slots)):
        slot = np.uint64(slots[at])
        rounded, sums[slot] = millionths(sums[slot]), 0
        offer(best, key_of(rounded, users[slot]) * (rounded > 0))
