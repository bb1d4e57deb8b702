"""What the search reads: who has each feature, and each user's heads."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Ints, Mask, bounds_of
from stream.model.heads import HEADS, TAIL, HeadNorms, head_norms, measure_heads, rank_features
from stream.model.kernels import kernel, prefetch
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors, feature_ahead

RANK_BITS = (TAIL - 1).bit_length()


class Index(NamedTuple):
    """The users who can appear in a list. Each has a slot, and slots keep the users' order.

    An entry of `postings` or `head_rows` is 32 bits: a weight times 2^31, rounded up far enough to
    leave its low bits to a slot or a rank. Read whole, it is thus a little above the weight.
    """

    top: int
    users: Ints  # slot -> user
    slots: Ints  # user -> slot, or -1
    slot_bits: int
    ranks: Ints  # feature -> rank
    bounds: Ints  # feature -> its run of `postings`
    postings: Ints
    head_bounds: Ints  # slot -> its run of `head_rows`
    head_rows: Ints  # the features in the largest head
    norms: HeadNorms


def build_index(vectors: Vectors, listable: Mask, top: int, threads: int) -> Index:
    """An index for lists of `top` among the `listable` users."""
    users = np.flatnonzero(listable & (np.diff(vectors.bounds) > 0))
    holders = _holders(vectors, users)
    ranks = rank_features(holders)
    lengths, norms, shadowed = measure_heads(vectors, users, ranks, top, threads)
    # Identical users tie in every list, and only the first of them can win the tie.
    kept = ~shadowed[HEADS]
    holders -= _holders(vectors, users[~kept])
    users = users[kept]
    slots = np.full(len(listable), -1, np.int32)
    slots[users] = np.arange(len(users))
    bounds, head_bounds = bounds_of(holders), bounds_of(lengths[kept])
    index = Index(
        top=top,
        users=users,
        slots=slots,
        slot_bits=max(len(users).bit_length(), RANK_BITS),
        ranks=ranks,
        bounds=bounds,
        postings=np.empty(bounds[-1], np.uint32),
        head_bounds=head_bounds,
        head_rows=np.empty(head_bounds[-1], np.uint32),
        norms=head_norms(norms[:HEADS, kept], shadowed[:HEADS, kept]),
    )
    cursors = bounds.copy()
    cuts = list(pairwise(np.searchsorted(bounds, np.linspace(0, bounds[-1], threads + 1))))
    in_threads(lambda cut: _post(vectors, index, cut[0], cut[1], cursors), cuts, threads)
    in_threads(
        lambda b: _write_heads(vectors, index, b.start, b.stop), blocks(len(users), 8192), threads
    )
    return index


def _holders(vectors: Vectors, users: Ints) -> Ints:
    holders = np.zeros(len(vectors.concepts), np.int32)
    _count(vectors, users, holders)
    return holders


@kernel
def _count(vectors: Vectors, users: Ints, holders: Ints) -> None:
    for user in users:
        for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
            prefetch(holders, feature_ahead(vectors, entry))
            holders[vectors.features[entry]] += 1


@kernel
def _pack(weight: float, key: int, bits: int) -> int:
    return (int(weight * 2**31) >> bits) + 1 << bits | key


@kernel
def _post(vectors: Vectors, index: Index, low: int, high: int, cursors: Ints) -> None:
    """Write the postings of the features from `low` to `high`."""
    features = vectors.features
    for slot in range(len(index.users)):
        first, last = vectors.bounds[index.users[slot]], vectors.bounds[index.users[slot] + 1]
        while first < last and features[first] < low:
            first += 1
        while first < last and features[last - 1] >= high:
            last -= 1
        for entry in range(first, last):
            prefetch(index.postings, cursors[features[entry]])
        for entry in range(first, last):
            index.postings[cursors[features[entry]]] = _pack(
                vectors.weights[entry], slot, index.slot_bits
            )
            cursors[features[entry]] += 1


@kernel
def _write_heads(vectors: Vectors, index: Index, low: int, high: int) -> None:
    for slot in range(low, high):
        at, entry = index.head_bounds[slot], vectors.bounds[index.users[slot]]
        while at < index.head_bounds[slot + 1]:
            prefetch(index.ranks, feature_ahead(vectors, entry))
            rank = index.ranks[vectors.features[entry]]
            index.head_rows[at] = _pack(vectors.weights[entry], rank, RANK_BITS)
            at += rank < TAIL
            entry += 1
