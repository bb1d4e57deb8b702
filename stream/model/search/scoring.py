"""Exact scores of pairs of users in float64, and the shared concepts that add most to them."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import first_at_least, kernel, prefetch, prefetch_run
from stream.model.threads import blocks, in_threads
from stream.model.topk import key_of, millionths, offer
from stream.model.vectors import Vectors

FILTER = 2**15 - 1
AHEAD = 3  # rows that are on their way from memory while one is compared

# A row this many times longer than the user's is searched, not read through.
LOPSIDED = 16
REASONS = 3
BLOCK_ROWS = 4096


class Overlap(NamedTuple):
    """One thread's scratch for comparing a user with many others."""

    # Both by the low bits of the user's features, so that they fit in the processor's cache.
    maybe: Mask
    places: Ints  # which of the user's features has those bits, or -1 if several do
    entries: Ints  # those of the other user that pass the filter
    features: Ints  # the result of `overlap`: the features in common, ascending
    parts: Floats  # and what each adds to the score


def overlap_scratch(vectors: Vectors) -> Overlap:
    return Overlap(
        np.zeros(FILTER + 1, np.bool_),
        np.zeros(FILTER + 1, np.int32),
        np.empty(vectors.longest, np.uint64),
        np.empty(vectors.longest, np.uint32),
        np.empty(vectors.longest),
    )


@kernel
def hold(vectors: Vectors, scratch: Overlap, user: int, held: bool) -> None:
    """Load or clear the query's features in the lookup table that `overlap` reads."""
    own = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    for place in range(len(own)):
        bits = own[place] & FILTER
        scratch.places[bits] = -1 if scratch.maybe[bits] else place
        scratch.maybe[bits] = held


@kernel
def fetch(vectors: Vectors, other: int) -> None:
    """Start loading a row that `overlap` will soon read."""
    prefetch_run(vectors.features, vectors.bounds[other], vectors.bounds[other + 1])
    prefetch_run(vectors.weights, vectors.bounds[other], vectors.bounds[other + 1])


@kernel
def overlap(vectors: Vectors, scratch: Overlap, user: int, other: int) -> int:
    """Compare the user who is held with another. Returns the number of features in common."""
    own = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    features = vectors.features[vectors.bounds[other] : vectors.bounds[other + 1]]
    weights = vectors.weights[vectors.bounds[other] : vectors.bounds[other + 1]]
    found = np.uint64(0)
    if len(features) <= LOPSIDED * len(own):
        for entry in range(len(features)):
            scratch.entries[found] = entry
            found += np.uint64(scratch.maybe[features[entry] & FILTER])
    else:
        entry = 0
        for feature in own:
            entry += first_at_least(features[entry:], feature)
            if entry < len(features) and features[entry] == feature:
                scratch.entries[found] = entry
                found += np.uint64(1)
    shared = np.uint64(0)
    own_weights = vectors.weights[vectors.bounds[user] : vectors.bounds[user + 1]]
    for entry in scratch.entries[:found]:
        feature = features[entry]
        place = scratch.places[feature & FILTER]
        if place < 0:
            place = first_at_least(own[:-1], feature)
        scratch.features[shared] = feature
        scratch.parts[shared] = own_weights[np.uint64(place)] * weights[entry]
        shared += np.uint64(own[np.uint64(place)] == feature)
    return int(np.intp(shared))


@kernel
def offer_scores(vectors: Vectors, scratch: Overlap, user: int, others: Ints, best: Ints) -> None:
    """Offer some users, by their exact scores, to the list of the user who is held."""
    for other in others:
        prefetch(vectors.bounds, other)
    for other in others[:AHEAD]:
        fetch(vectors, other)
    for at in range(len(others)):
        if at + AHEAD < len(others):
            fetch(vectors, others[at + AHEAD])
        total = 0.0
        for shared in range(overlap(vectors, scratch, user, others[at])):
            total += scratch.parts[shared]
        if millionths(total) > 0:
            offer(best, key_of(millionths(total), others[at]))


def explain(vectors: Vectors, rows: Ints, neighbours: Ints, unnamed: Mask, threads: int) -> Ints:
    """Rows x top x 3 concepts, padded with -1, for the users `rows` and their `neighbours`.

    Concepts are ordered by their part of the score, rounded like it, then by their number.
    Those that `unnamed` marks are passed over.
    """
    users = rows.astype(np.int64)
    because = np.full((*neighbours.shape, REASONS), -1, np.int32)

    def explain_block(block: slice) -> None:
        scratch, parts = overlap_scratch(vectors), np.empty(REASONS, np.int64)
        others = neighbours[block].astype(np.int64)
        _explain(vectors, scratch, unnamed, users[block], others, parts, because[block])

    in_threads(explain_block, blocks(len(users), BLOCK_ROWS), threads)
    return because


@kernel
def _explain(
    vectors: Vectors,
    scratch: Overlap,
    unnamed: Mask,
    users: Ints,
    neighbours: Ints,
    parts: Ints,
    because: Ints,
) -> None:
    for row in range(len(users)):
        listed = 0
        while listed < neighbours.shape[1] and neighbours[row, listed] >= 0:
            fetch(vectors, neighbours[row, listed])
            listed += 1
        hold(vectors, scratch, users[row], True)
        for rank in range(listed):
            shared = overlap(vectors, scratch, users[row], neighbours[row, rank])
            _choose(vectors.concepts, unnamed, scratch, shared, parts, because[row, rank])
        hold(vectors, scratch, users[row], False)


@kernel
def _choose(
    concepts: Ints, unnamed: Mask, scratch: Overlap, shared: int, parts: Ints, chosen: Ints
) -> None:
    """Add up the overlap by concept and keep the largest parts. The first of equals stays ahead."""
    parts[:] = -1
    total = 0.0
    for at in range(shared):
        concept = concepts[scratch.features[at]]
        total += scratch.parts[at]
        if at + 1 < shared and concepts[scratch.features[at + 1]] == concept:
            continue
        part = millionths(total)
        total = 0.0
        if part <= parts[-1] or unnamed[concept]:
            continue
        place = REASONS
        while place > 0 and part > parts[place - 1]:
            place -= 1
            if place + 1 < REASONS:
                parts[place + 1], chosen[place + 1] = parts[place], chosen[place]
            parts[place], chosen[place] = part, concept
