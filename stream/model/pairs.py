"""What two users have in common, in float64: the one source of published scores and reasons."""

import numpy as np

from stream.model.arrays import Floats, Ints, kernel
from stream.model.vectors import Vectors

MILLION = 1_000_000

# A row this many times longer than the user's is searched, not read through.
LOPSIDED = 16


@kernel
def millionths(score: float) -> int:
    """A score rounded to six decimals, as a whole number."""
    return int(score * MILLION + 0.5)


@kernel
def spread(vectors: Vectors, user: int, dense: Floats, scale: float) -> None:
    """Write a user's weights, times `scale`, into an array over all features."""
    for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
        dense[vectors.features[entry]] = vectors.weights[entry] * scale


@kernel
def shared_entries(vectors: Vectors, user: int, dense: Floats, other: int, entries: Ints) -> int:
    """Put into `entries` those of `other` whose feature `user` has too. Returns how many.

    `dense` is the user's row as `spread` writes it, and `entries` is longer than that row.
    """
    bounds, features = vectors.bounds, vectors.features
    low, high = bounds[other], bounds[other + 1]
    found = 0
    if high - low <= LOPSIDED * (bounds[user + 1] - bounds[user]):
        for entry in range(low, high):
            entries[found] = entry
            found += dense[np.uint32(features[entry])] > 0
        return found
    for own in range(bounds[user], bounds[user + 1]):
        above = high
        while low < above:
            middle = (low + above) >> 1
            if features[middle] < features[own]:
                low = middle + 1
            else:
                above = middle
        if low < high and features[low] == features[own]:
            entries[found] = low
            found += 1
    return found
