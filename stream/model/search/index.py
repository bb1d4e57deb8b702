"""The index for pruning: postings, and each user's heads: the weights on the commonest features."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask, bounds_of
from stream.model.kernels import kernel, prefetch
from stream.model.search.identical import entry_digest, repeats
from stream.model.search.postings import TAIL, holders_of, invert, pack, rank_features
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Group, Vectors, feature_ahead

HEAD_SIZES = (0, 4, 8, 16, 32, 64, 128, 256, 512, TAIL)
HEADS = len(HEAD_SIZES)

# Rank -> band: the smallest head that holds a feature of this rank, or HEADS if none does.
BANDS = np.searchsorted(HEAD_SIZES, np.arange(TAIL + 1), side="right").astype(np.uint8)

NORM_STEPS = 127
RANK_BITS = (TAIL - 1).bit_length()


class Measures(NamedTuple):
    """Some users' heads."""

    norms: Floats  # heads x users
    duplicate: Mask  # heads x users: `depth` earlier users have the very same head


class HeadNorms(NamedTuple):
    """The norms in one byte each, as every search reads a whole row of them."""

    steps: Ints  # heads x users: the norm in steps, rounded up; negative for a duplicate
    step: Floats  # head -> the size of its steps
    reaching: Ints  # heads x steps: how many users, duplicates apart, have at least that norm
    crowds: Ints  # the same for duplicates


def measure_heads(vectors: Vectors, users: Ints, ranks: Ints, depth: int, threads: int) -> Measures:
    energy = np.zeros((len(users), HEADS + 1))
    digests = np.zeros((len(users), HEADS + 1), np.uint64)
    weight_bits = vectors.weights.view(np.uint64)

    def measure(block: slice) -> None:
        _measure(vectors, weight_bits, users[block], ranks, energy[block], digests[block])

    in_threads(measure, blocks(len(users), 8192), threads)
    duplicate = np.array([repeats(column, depth) for column in digests.T[:HEADS]])
    return Measures(np.sqrt(energy.T[:HEADS], order="C"), duplicate)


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


@kernel
def _measure(
    vectors: Vectors,
    weight_bits: Ints,
    users: Ints,
    ranks: Ints,
    energy: Floats,
    digests: Ints,
) -> None:
    for row in range(len(users)):
        for entry in range(vectors.bounds[users[row]], vectors.bounds[users[row] + 1]):
            prefetch(ranks, feature_ahead(vectors, entry))
            feature = vectors.features[entry]
            band = BANDS[ranks[feature]]
            energy[row, band] += vectors.weights[entry] ** 2
            digests[row, band] += entry_digest(feature, weight_bits[entry])
        for head in range(HEADS):
            energy[row, head + 1] += energy[row, head]
            digests[row, head + 1] += digests[row, head]


class PruningIndex(NamedTuple):
    """The users who can appear in a list. Slots keep the users' order."""

    depth: int  # the length of a row of keys
    group: Group
    rows: Ints  # slot -> its row in the group
    slot_bits: int
    ranks: Ints  # feature -> rank
    bounds: Ints  # feature -> its run of `postings`
    postings: Ints
    head_bounds: Ints  # slot -> its run of `head_rows`
    head_rows: Ints  # the features in the largest head, packed like postings with their ranks
    norms: HeadNorms


def pruning_index(group: Group, users: Ints, depth: int, threads: int) -> PruningIndex:
    """An index of some of a group's rows, `users`."""
    vectors, bits = group.vectors, max(len(users).bit_length(), RANK_BITS)
    holders = holders_of(vectors, users)
    ranks = rank_features(holders)
    norms = head_norms(*measure_heads(vectors, users, ranks, depth, threads))
    bounds, postings = invert(vectors, users, holders, bits, threads)
    head_bounds = bounds_of(_head_lengths(vectors, users, ranks, threads))
    index = PruningIndex(
        depth=depth,
        group=group,
        rows=users,
        slot_bits=bits,
        ranks=ranks,
        bounds=bounds,
        postings=postings,
        head_bounds=head_bounds,
        head_rows=np.empty(head_bounds[-1], np.uint32),
        norms=norms,
    )
    in_threads(
        lambda b: _write_heads(vectors, index, b.start, b.stop), blocks(len(users), 8192), threads
    )
    return index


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
def _write_heads(vectors: Vectors, index: PruningIndex, low: int, high: int) -> None:
    for slot in range(low, high):
        at, entry = index.head_bounds[slot], vectors.bounds[index.rows[slot]]
        while at < index.head_bounds[slot + 1]:
            prefetch(index.ranks, feature_ahead(vectors, entry))
            rank = index.ranks[vectors.features[entry]]
            index.head_rows[at] = pack(vectors.weights[entry], rank, RANK_BITS)
            at += rank < TAIL
            entry += 1
