"""Exact scores of pairs of users in float64, and the shared concepts that add most to them."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import first_at_least, inlined, kernel, prefetch, prefetch_run
from stream.model.threads import blocks, in_threads
from stream.model.topk import key_of, millionths, offer
from stream.model.vectors import Group, Vectors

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


def overlap_scratch(queries: Vectors, group: Group) -> Overlap:
    longest = max(queries.longest, group.vectors.longest)
    return Overlap(
        np.zeros(FILTER + 1, np.bool_),
        np.zeros(FILTER + 1, np.int32),
        np.empty(longest, np.uint64),
        np.empty(longest, np.uint32),
        np.empty(longest),
    )


@kernel
def hold(vectors: Vectors, scratch: Overlap, user: int) -> None:
    """Load the query's features into the lookup table that `overlap` reads."""
    own = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    for place in range(len(own)):
        bits = own[place] & FILTER
        scratch.places[bits] = -1 if scratch.maybe[bits] else place
        scratch.maybe[bits] = True


@kernel
def release(vectors: Vectors, scratch: Overlap, user: int) -> None:
    for entry in range(vectors.bounds[user], vectors.bounds[user + 1]):
        scratch.maybe[vectors.features[entry] & FILTER] = False


@inlined
def _row(vectors: Vectors, user: int) -> tuple[Ints, Floats]:
    low, high = vectors.bounds[np.uint64(user)], vectors.bounds[np.uint64(user + 1)]
    return vectors.features[low:high], vectors.weights[low:high]


@inlined
def _fetch(vectors: Vectors, other: int) -> None:
    """Start loading a row that `overlap` will soon read."""
    low, high = vectors.bounds[np.uint64(other)], vectors.bounds[np.uint64(other + 1)]
    prefetch_run(vectors.features, low, high)
    prefetch_run(vectors.weights, low, high)


@inlined
def overlap(queries: Vectors, vectors: Vectors, scratch: Overlap, row: int, other: int) -> int:
    """Compare the query that is held with a row of `vectors`. Returns the features in common."""
    own, own_weights = _row(queries, row)
    features, weights = _row(vectors, other)
    found = np.uint64(0)
    if len(features) <= LOPSIDED * len(own):
        for entry in range(len(features)):
            scratch.entries[found] = entry
            found += np.uint64(scratch.maybe[features[entry] & FILTER])
    else:
        found = _look_up(own, features, scratch.entries)
    shared = np.uint64(0)
    for at in range(found):
        entry = scratch.entries[at]
        feature = features[entry]
        place = scratch.places[feature & FILTER]
        if place < 0:
            place = first_at_least(own[:-1], feature)
        scratch.features[shared] = feature
        scratch.parts[shared] = own_weights[np.uint64(place)] * weights[entry]
        shared += np.uint64(own[np.uint64(place)] == feature)
    return int(np.intp(shared))


@kernel
def _look_up(wanted: Ints, features: Ints, entries: Ints) -> np.uint64:
    """Write the places of those of the `wanted` features that are there. Returns how many."""
    entry, found = 0, np.uint64(0)
    for feature in wanted:
        entry += first_at_least(features[entry:], feature)
        if entry < len(features) and features[entry] == feature:
            entries[found] = entry
            found += np.uint64(1)
    return found


@kernel
def offer_scores(
    queries: Vectors, group: Group, scratch: Overlap, row: int, others: Ints, best: Ints
) -> None:
    """Offer some rows of a group, by their exact scores, to the list of the query that is held."""
    vectors = group.vectors
    for other in others:
        prefetch(vectors.bounds, other)
        prefetch(group.users, other)
    for other in others[:AHEAD]:
        _fetch(vectors, other)
    for at in range(len(others)):
        if at + AHEAD < len(others):
            _fetch(vectors, others[at + AHEAD])
        total = 0.0
        for shared in range(overlap(queries, vectors, scratch, row, others[at])):
            total += scratch.parts[shared]
        if millionths(total) >= max(best[0] >> 32, 1):
            offer(best, key_of(millionths(total), group.users[others[at]]))


def explain(
    queries: Vectors, neighbours: Ints, group: Group, unnamed: Mask, because: Ints, threads: int
) -> None:
    """Write the reasons for the queries' neighbours who are in the group.

    `because` is rows x top x 3 concepts, and starts as -1. Concepts are ordered by their part of
    the score, rounded like it, then by their number. Those that `unnamed` marks are passed over.
    """
    if unnamed.all():
        return
    # The padding, -1, picks the last entry.
    rows = np.full(max(group.users[-1], neighbours.max(initial=0)) + 2, -1, np.int32)
    rows[group.users] = np.arange(len(group.users))

    def explain_block(block: slice) -> None:
        scratch, parts = overlap_scratch(queries, group), np.empty(REASONS, np.int64)
        others = rows[neighbours[block]]
        _explain(
            queries, group.vectors, scratch, unnamed, block.start, others, parts, because[block]
        )

    in_threads(explain_block, blocks(len(neighbours), BLOCK_ROWS), threads)


@kernel
def _explain(
    queries: Vectors,
    vectors: Vectors,
    scratch: Overlap,
    unnamed: Mask,
    first: int,
    neighbours: Ints,
    parts: Ints,
    because: Ints,
) -> None:
    for row in range(len(neighbours)):
        for other in neighbours[row]:
            if other >= 0:
                _fetch(vectors, other)
        hold(queries, scratch, first + row)
        for rank, other in enumerate(neighbours[row]):
            if other >= 0:
                shared = overlap(queries, vectors, scratch, first + row, other)
                _choose(vectors.concepts, unnamed, scratch, shared, parts, because[row, rank])
        release(queries, scratch, first + row)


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
