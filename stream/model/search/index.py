"""The inverted index for pruning, and each user's heads: the weights on the commonest features."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask, bounds_of
from stream.model.kernels import kernel, prefetch
from stream.model.search.folding import folded, worth_folding
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Group, Vectors, feature_ahead

HEAD_SIZES = (0, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
HEADS = len(HEAD_SIZES)
TAIL = HEAD_SIZES[-1]  # the rank of every feature that is in no head

# Rank -> band: the smallest head that holds a feature of this rank, or HEADS if none does.
BANDS = np.searchsorted(HEAD_SIZES, np.arange(TAIL + 1), side="right").astype(np.uint8)

NORM_STEPS = 127
RANK_BITS = (TAIL - 1).bit_length()


class Measures(NamedTuple):
    """Some users' heads. The last row, number HEADS, is for the whole vector."""

    norms: Floats  # heads x users
    duplicate: Mask  # heads x users: `depth` earlier users have the very same head


class HeadNorms(NamedTuple):
    """The norms in one byte each, as every search reads a whole row of them."""

    steps: Ints  # heads x users: the norm in steps, rounded up; negative for a duplicate
    step: Floats  # head -> the size of its steps
    reaching: Ints  # heads x steps: how many users, duplicates apart, have at least that norm
    crowds: Ints  # the same for duplicates


def rank_features(holders: Ints) -> Ints:
    """0 for the commonest feature, 1 for the next, and so on up to TAIL."""
    commonest = np.flatnonzero(holders >= np.sort(holders)[-TAIL:][:1])
    commonest = commonest[np.argsort(-holders[commonest])[:TAIL]]
    ranks = np.full(len(holders), TAIL, np.uint16)
    ranks[commonest] = np.arange(len(commonest))
    return ranks


def measure_heads(vectors: Vectors, users: Ints, ranks: Ints, depth: int, threads: int) -> Measures:
    energy = np.zeros((len(users), HEADS + 1))
    digests = np.zeros((len(users), HEADS + 1), np.uint64)
    weight_bits = vectors.weights.view(np.uint64)

    def measure(block: slice) -> None:
        _measure(vectors, weight_bits, users[block], ranks, energy[block], digests[block])

    in_threads(measure, blocks(len(users), 8192), threads)
    duplicate = np.array([_repeats(column, depth) for column in digests.T])
    return Measures(np.sqrt(energy.T, order="C"), duplicate)


def head_norms(norms: Floats, duplicate: Mask) -> HeadNorms:
    step = norms.max(axis=1, initial=1e-30) / (NORM_STEPS - 0.5)
    steps = np.ceil(norms / step[:, None]).astype(np.int8, order="C")
    reaching, crowds = _at_least(steps, ~duplicate), _at_least(steps, duplicate & (steps > 0))
    steps[duplicate] *= -1
    return HeadNorms(steps, step, reaching, crowds)


def _at_least(steps: Ints, counted: Mask) -> Ints:
    tally = [
        np.bincount(row[marks], minlength=NORM_STEPS + 1)
        for row, marks in zip(steps, counted, strict=True)
    ]
    return np.cumsum(np.array(tally)[:, ::-1], axis=1)[:, ::-1].copy()


def _repeats(digests: Ints, allowed: int) -> Mask:
    """Where a digest has already come `allowed` times."""
    # Sorting digests with their places in the low bits is ten times as fast as a stable argsort.
    low = np.uint64(2 ** len(digests).bit_length() - 1)
    order = np.sort(digests & ~low | np.arange(len(digests), dtype=np.uint64)) & low
    ordered = digests[order]
    repeats = np.zeros(len(digests), np.bool_)
    runs = np.cumsum(ordered != np.roll(ordered, 1))
    repeats[order[allowed:]] = runs[allowed:] == runs[:-allowed]
    return repeats


@kernel
def _measure(
    vectors: Vectors,
    weight_bits: Ints,
    users: Ints,
    ranks: Ints,
    energy: Floats,
    digests: Ints,
) -> None:
    half = np.uint64(32)
    for row in range(len(users)):
        for entry in range(vectors.bounds[users[row]], vectors.bounds[users[row] + 1]):
            prefetch(ranks, feature_ahead(vectors, entry))
            feature = vectors.features[entry]
            band = BANDS[ranks[feature]]
            energy[row, band] += vectors.weights[entry] ** 2
            mixed = weight_bits[entry] + feature * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> half) * np.uint64(0xD6E8FEB86659FD93)
            digests[row, band] += mixed ^ mixed >> half
        for head in range(HEADS):
            energy[row, head + 1] += energy[row, head]
            digests[row, head + 1] += digests[row, head]


class PruningIndex(NamedTuple):
    """The users who can appear in a list. Each has a slot, and slots keep the users' order.

    An entry of `postings` or `head_rows` is 32 bits: a weight times 2^31, rounded up far enough to
    leave its low bits to a slot or a rank. Read whole, it is thus a little above the weight.
    """

    depth: int  # the length of a row of keys
    group: Group
    folded: bool  # whether the features below are concepts: see `folding.py`
    rows: Ints  # slot -> its row in the group
    slot_bits: int
    ranks: Ints  # feature -> rank
    bounds: Ints  # feature -> its run of `postings`
    postings: Ints
    head_bounds: Ints  # slot -> its run of `head_rows`
    head_rows: Ints  # the features in the largest head
    norms: HeadNorms


def pruning_index(group: Group, users: Ints, depth: int, threads: int) -> PruningIndex:
    """An index of some of a group's rows, `users`."""
    fold = worth_folding(group.vectors)
    vectors = folded(group.vectors) if fold else group.vectors
    holders = holders_of(vectors, users)
    ranks = rank_features(holders)
    norms, duplicate = measure_heads(
        group.vectors, users, ranks[group.vectors.concepts] if fold else ranks, depth, threads
    )
    # Identical users tie in every list, and only the first of them can win the tie.
    kept = ~duplicate[HEADS]
    holders -= holders_of(vectors, users[~kept])
    users = users[kept]
    bounds = bounds_of(holders)
    head_bounds = bounds_of(_head_lengths(vectors, users, ranks, threads))
    index = PruningIndex(
        depth=depth,
        group=group,
        folded=fold,
        rows=users,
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


def holders_of(vectors: Vectors, users: Ints) -> Ints:
    holders = np.zeros(len(vectors.concepts), np.int32)
    _count(vectors, users, holders)
    return holders


@kernel
def _count(vectors: Vectors, users: Ints, holders: Ints) -> None:
    for user in users:
        for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
            prefetch(holders, feature_ahead(vectors, entry))
            holders[vectors.features[entry]] += 1


def _head_lengths(vectors: Vectors, users: Ints, ranks: Ints, threads: int) -> Ints:
    lengths = np.zeros(len(users), np.int64)
    in_threads(
        lambda b: _count_heads(vectors, users[b], ranks, lengths[b]),
        blocks(len(users), 8192),
        threads,
    )
    return lengths


@kernel
def _count_heads(vectors: Vectors, users: Ints, ranks: Ints, lengths: Ints) -> None:
    for at, user in enumerate(users):
        for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
            prefetch(ranks, feature_ahead(vectors, entry))
            lengths[at] += ranks[vectors.features[entry]] < TAIL


@kernel
def _pack(weight: float, key: int, bits: int) -> int:
    return (int(weight * 2**31) >> bits) + 1 << bits | key


@kernel
def _post(vectors: Vectors, index: PruningIndex, low: int, high: int, cursors: Ints) -> None:
    """Write the postings of the features from `low` to `high`."""
    features = vectors.features
    for slot in range(len(index.rows)):
        first, last = vectors.bounds[index.rows[slot]], vectors.bounds[index.rows[slot] + 1]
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
def _write_heads(vectors: Vectors, index: PruningIndex, low: int, high: int) -> None:
    for slot in range(low, high):
        at, entry = index.head_bounds[slot], vectors.bounds[index.rows[slot]]
        while at < index.head_bounds[slot + 1]:
            prefetch(index.ranks, feature_ahead(vectors, entry))
            rank = index.ranks[vectors.features[entry]]
            index.head_rows[at] = _pack(vectors.weights[entry], rank, RANK_BITS)
            at += rank < TAIL
            entry += 1
