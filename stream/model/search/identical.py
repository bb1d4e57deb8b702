"""Finding users with the same weights, by 64-bit digests."""

import numpy as np

from stream.model.arrays import Ints, Mask
from stream.model.kernels import kernel
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors


@kernel
def entry_digest(feature: np.uint32, weight_bits: np.uint64) -> np.uint64:
    """A vector's digest is the sum of these."""
    half = np.uint64(32)
    mixed = weight_bits + feature * np.uint64(0x9E3779B97F4A7C15)
    # After one round, weights that differ only in their exponents can still cancel out in a sum.
    for _ in range(2):
        mixed = (mixed ^ mixed >> half) * np.uint64(0xD6E8FEB86659FD93)
    return np.uint64(mixed ^ mixed >> half)


def digests_of(vectors: Vectors, rows: Ints, threads: int) -> Ints:
    digests, weight_bits = np.zeros(len(rows), np.uint64), vectors.weights.view(np.uint64)
    in_threads(
        lambda block: _digest(vectors, weight_bits, rows[block], digests[block]),
        blocks(len(rows), 8192),
        threads,
    )
    return digests


@kernel
def _digest(vectors: Vectors, weight_bits: Ints, rows: Ints, digests: Ints) -> None:
    for at, row in enumerate(rows):
        low, high, total = vectors.bounds[row], vectors.bounds[row + 1], np.uint64(0)
        features, bits = vectors.features[low:high], weight_bits[low:high]
        for entry in range(len(features)):
            total += entry_digest(features[entry], bits[entry])
        digests[at] = total


def repeats(digests: Ints, allowed: int) -> Mask:
    """Where a digest has already come `allowed` times.

    >>> repeats(np.array([70, 70, 90, 70], np.uint64), 2)
    array([False, False, False,  True])
    """
    # Sorting digests with their places in the low bits is ten times as fast as a stable argsort.
    low = np.uint64(2 ** len(digests).bit_length() - 1)
    order = np.sort(digests & ~low | np.arange(len(digests), dtype=np.uint64)) & low
    ordered = digests[order]
    found = np.zeros(len(digests), np.bool_)
    runs = np.cumsum(ordered != np.roll(ordered, 1))
    found[order[allowed:]] = runs[allowed:] == runs[:-allowed]
    return found
