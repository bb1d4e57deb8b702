"""What two users have in common, in float64: the one source of published scores and reasons."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import first_at_least, kernel, prefetch_run
from stream.model.vectors import Vectors

MILLION = 1_000_000
FILTER = 2**15 - 1

# A row this many times longer than the user's is searched, not read through.
LOPSIDED = 16


class Overlap(NamedTuple):
    """One thread's room for comparing a user with many others."""

    weights: Floats  # feature -> the user's weight, or 0
    maybe: Mask  # the low bits of the user's features: a filter that spares most reads of `weights`
    entries: Ints  # those of the other user that pass the filter
    features: Ints  # the result of `overlap`: the features in common, ascending
    parts: Floats  # and what each adds to the score


def overlap_room(vectors: Vectors) -> Overlap:
    return Overlap(
        np.zeros(len(vectors.concepts)),
        np.zeros(FILTER + 1, np.bool_),
        np.empty(vectors.longest, np.uint64),
        np.empty(vectors.longest, np.uint32),
        np.empty(vectors.longest),
    )


@kernel
def millionths(score: float) -> int:
    """A score rounded to six decimals, as a whole number."""
    return int(score * MILLION + 0.5)


@kernel
def hold(vectors: Vectors, room: Overlap, user: int, held: bool) -> None:
    """Take up a user for `overlap`, or put that user down again."""
    for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
        feature = vectors.features[entry]
        room.weights[feature] = vectors.weights[entry] * held
        room.maybe[feature & FILTER] = held


@kernel
def fetch(vectors: Vectors, other: int) -> None:
    """Start loading a row that `overlap` will soon read."""
    prefetch_run(vectors.features, vectors.bounds[other], vectors.bounds[other + 1])
    prefetch_run(vectors.weights, vectors.bounds[other], vectors.bounds[other + 1])


@kernel
def overlap(vectors: Vectors, room: Overlap, user: int, other: int) -> int:
    """Compare the user who is held with another. Returns the number of features in common."""
    own = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    features = vectors.features[vectors.bounds[other] : vectors.bounds[other + 1]]
    weights = vectors.weights[vectors.bounds[other] : vectors.bounds[other + 1]]
    found = np.uint64(0)
    if len(features) <= LOPSIDED * len(own):
        for entry in range(len(features)):
            room.entries[found] = entry
            found += np.uint64(room.maybe[features[entry] & FILTER])
    else:
        entry = 0
        for feature in own:
            entry += first_at_least(features[entry:], feature)
            if entry < len(features) and features[entry] == feature:
                room.entries[found] = entry
                found += np.uint64(1)
    shared = np.uint64(0)
    for entry in room.entries[:found]:
        weight = room.weights[features[entry]]
        room.features[shared], room.parts[shared] = features[entry], weight * weights[entry]
        shared += np.uint64(weight > 0)
    return int(np.intp(shared))
