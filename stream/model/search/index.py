"""The inverted index, and each user's heads: the weights on the commonest features."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask, bounds_of
from stream.model.kernels import kernel, prefetch
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors, feature_ahead

HEAD_SIZES = (0, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
HEADS = len(HEAD_SIZES)
TAIL = HEAD_SIZES[-1]  # the rank of every feature that is in no head

# Rank -> band: the smallest head that holds a feature of this rank, or HEADS if none does.
BANDS = np.searchsorted(HEAD_SIZES, np.arange(TAIL + 1), side="right").astype(np.uint8)

NORM_STEPS = 127
RANK_BITS = (TAIL - 1).bit_length()


class Measures(NamedTuple):
    """Some users' heads. The last row, number HEADS, is for the whole vector."""

    lengths: Ints  # the number of features in the largest head
    norms: Floats  # heads x users
    duplicate: Mask  # heads x users: more than `top` earlier users have the very same head


class HeadNorms(NamedTuple):
    """The norms in one byte each, as every search reads a whole row of them."""

    steps: Ints  # heads x users: the norm in steps, rounded up; negative for a duplicate
    step: Floats  # head -> the size of its steps
    reaching: Ints  # heads x steps: how many users, duplicates apart, have at least that norm
    crowds: Ints  # head -> about the size of the largest group of duplicates


def rank_features(holders: Ints) -> Ints:
    """0 for the commonest feature, 1 for the next, and so on up to TAIL."""
    commonest = np.flatnonzero(holders >= np.sort(holders)[-TAIL:][:1])
    commonest = commonest[np.argsort(-holders[commonest])[:TAIL]]
    ranks = np.full(len(holders), TAIL, np.uint16)
    ranks[commonest] = np.arange(len(commonest))
    return ranks


def measure_heads(vectors: Vectors, users: Ints, ranks: Ints, top: int, threads: int) -> Measures:
    lengths = np.zeros(len(users), np.int64)
    energy = np.zeros((len(users), HEADS + 1))
    digests = np.zeros((len(users), HEADS + 1), np.uint64)
    weight_bits = vectors.weights.view(np.uint64)

    def measure(block: slice) -> None:
        _measure(
            vectors, weight_bits, users[block], ranks, lengths[block], energy[block], digests[block]
        )

    in_threads(measure, blocks(len(users), 8192), threads)
    duplicate = np.array([_repeats(column, top + 1) for column in digests.T])
    return Measures(lengths, np.sqrt(energy.T, order="C"), duplicate)


def head_norms(norms: Floats, duplicate: Mask) -> HeadNorms:
    step = norms.max(axis=1, initial=1e-30) / (NORM_STEPS - 0.5)
    steps = np.ceil(norms / step[:, None]).astype(np.int8, order="C")
    tally = [
        np.bincount(row[~skipped], minlength=NORM_STEPS + 1)
        for row, skipped in zip(steps, duplicate, strict=True)
    ]
    reaching = np.cumsum(np.array(tally)[:, ::-1], axis=1)[:, ::-1].copy()
    steps[duplicate] *= -1
    crowds = np.array([np.bincount(-row[row < 0]).max(initial=0) for row in steps])
    return HeadNorms(steps, step, reaching, crowds)


def _repeats(digests: Ints, allowed: int) -> Mask:
    """Where a digest has already come `allowed` times."""
    # Sorting digests with their places in the low bits is ten times as fast as a stable argsort.
    low = np.uint64(2 ** len(digests).bit_length() - 1)
    order = np.sort(digests & ~low | np.arange(len(digests), dtype=np.uint64)) & low
    ordered = digests[order]
    repeats = np.zeros(len(digests), np.bool_)
    repeats[order[allowed:]] = ordered[allowed:] == ordered[:-allowed]
    return repeats


@kernel
def _measure(
    vectors: Vectors,
    weight_bits: Ints,
    users: Ints,
    ranks: Ints,
    lengths: Ints,
    energy: Floats,
    digests: Ints,
) -> None:
    half = np.uint64(32)
    for row in range(len(users)):
        for entry in range(vectors.bounds[users[row]], vectors.bounds[users[row] + 1]):
            prefetch(ranks, feature_ahead(vectors, entry))
            feature = vectors.features[entry]
            band = BANDS[ranks[feature]]
            lengths[row] += band < HEADS
            energy[row, band] += vectors.weights[entry] ** 2
            mixed = weight_bits[entry] + feature * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> half) * np.uint64(0xD6E8FEB86659FD93)
            digests[row, band] += mixed ^ mixed >> half
        for head in range(HEADS):
            energy[row, head + 1] += energy[row, head]
            digests[row, head + 1] += digests[row, head]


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
    lengths, norms, duplicate = measure_heads(vectors, users, ranks, top, threads)
    # Identical users tie in every list, and only the first of them can win the tie.
    kept = ~duplicate[HEADS]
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
        norms=head_norms(norms[:HEADS, kept], duplicate[:HEADS, kept]),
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
