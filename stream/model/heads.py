"""Heads: the commonest features, whose part of a score is bounded instead of added up.

By Cauchy-Schwarz a head adds at most `|head of u| |head of v|`. A larger head spares more work
and gives a looser bound, so there are several sizes and each user's search picks one.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import kernel, prefetch
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors, feature_ahead

HEAD_SIZES = (0, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
HEADS = len(HEAD_SIZES)
TAIL = HEAD_SIZES[-1]  # the rank of every feature that is in no head

# Rank -> band: the smallest head that holds a feature of this rank, or HEADS if none does.
BANDS = np.searchsorted(HEAD_SIZES, np.arange(TAIL + 1), side="right").astype(np.uint8)

NORM_STEPS = 127


class Measures(NamedTuple):
    """Some users' heads. The last row, number HEADS, is for the whole vector."""

    lengths: Ints  # the number of features in the largest head
    norms: Floats  # heads x users
    shadowed: Mask  # heads x users: more than `top` earlier users have the very same head


class HeadNorms(NamedTuple):
    """The norms in one byte each, as every search reads a whole row of them."""

    steps: Ints  # heads x users: the norm in steps, rounded up; negative for a shadowed user
    step: Floats  # head -> the size of its steps
    reaching: Ints  # heads x steps: how many users out of shadow have at least that norm
    crowds: Ints  # head -> about the most users in one shadow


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
    shadowed = np.array([_repeats(column, top + 1) for column in digests.T])
    return Measures(lengths, np.sqrt(energy.T, order="C"), shadowed)


def head_norms(norms: Floats, shadowed: Mask) -> HeadNorms:
    step = norms.max(axis=1, initial=1e-30) / (NORM_STEPS - 0.5)
    steps = np.ceil(norms / step[:, None]).astype(np.int8, order="C")
    tally = [
        np.bincount(row[~dark], minlength=NORM_STEPS + 1)
        for row, dark in zip(steps, shadowed, strict=True)
    ]
    reaching = np.cumsum(np.array(tally)[:, ::-1], axis=1)[:, ::-1].copy()
    steps[shadowed] *= -1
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
