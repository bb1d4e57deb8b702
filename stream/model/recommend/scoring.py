"""An item's score: the chance that it is the user's next, by a softmax over the candidates."""

import math
from typing import NamedTuple, Self

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel
from stream.model.recommend.candidates import MOST_CANDIDATES, Query, Scratch
from stream.model.recommend.concepts import Concepts
from stream.model.recommend.features import FEATURES, tabulate
from stream.model.recommend.reads import Reads
from stream.model.topk import LOW_HALF, key_of, millionths, offer

VOTERS = 50
NAMED_SHARERS = 3
# A neighbour's reads that are looked through, so that a bot cannot slow down all its followers.
SHARER_DEPTH = 4096


class Picks(NamedTuple):
    """Users x top, by score and then by item."""

    items: Ints  # padded with -1
    scores: Floats  # rounded to six decimals
    neighbours: Ints  # how many of the user's neighbours read the item
    sharers: Ints  # users x top x named: the nearest of those, padded with -1

    @classmethod
    def empty(cls, users: int, top: int, named: int) -> Self:
        return cls(
            np.full((users, top), -1, np.int32),
            np.zeros((users, top)),
            np.zeros((users, top), np.int16),
            np.full((users, top, named), -1, np.int32),
        )


def new_table() -> Floats:
    """Scratch space for the features, and in its last row the scores."""
    return np.zeros((len(FEATURES) + 1, MOST_CANDIDATES), np.float32)


@kernel
def pick(
    reads: Reads,
    concepts: Concepts,
    query: Query,
    weights: Floats,
    sharer_depth: int,
    users: Ints,
    neighbours: Ints,
    similarities: Floats,
    scratch: Scratch,
    table: Floats,
    picks: Picks,
) -> None:
    """Fill a row of `picks`, which begin empty, for each of the users."""
    for row, user in enumerate(users):
        near, features, scores = neighbours[row], table[:-1], table[-1]
        segment, size = tabulate(
            reads, concepts, query, user, near, similarities[row], scratch, features
        )
        softmax(features, weights[segment], scores[:size])

        best = scratch.keys[: query.top]
        best[:] = 0
        for place in range(size):
            item = scratch.items[scratch.candidates[place]]
            offer(best, key_of(max(millionths(scores[place]), 1), item))
        for rank in range(min(size, query.top)):
            key = best[query.top - 1 - rank]
            picks.items[row, rank] = LOW_HALF - (key & LOW_HALF)
            picks.scores[row, rank] = (key >> 32) / 1e6
        _count_sharers(reads, near, sharer_depth, row, min(size, query.top), scratch, picks)


@kernel
def softmax(features: Floats, weights: Floats, chances: Floats) -> None:
    """From features x candidates, for as many candidates as `chances` has places."""
    chances[:] = 0
    for feature in range(len(features)):
        weight = np.float32(weights[feature])
        for place in range(len(chances)):
            chances[place] += weight * features[feature, place]
    highest, total = np.float32(-np.inf), 0.0
    for chance in chances:
        highest = max(highest, chance)
    for place in range(len(chances)):
        chances[place] = math.exp(chances[place] - highest)
        total += chances[place]
    for place in range(len(chances)):
        chances[place] /= total


@kernel
def _count_sharers(
    reads: Reads, neighbours: Ints, depth: int, row: int, size: int, scratch: Scratch, picks: Picks
) -> None:
    # For the time of this count, a picked item's row holds -1 less its rank.
    for rank in range(size):
        scratch.rows[picks.items[row, rank]], scratch.keys[rank] = -1 - rank, -1
    for neighbour in neighbours:
        at = reads.newest[neighbour] if neighbour >= 0 else -1
        for _ in range(depth):
            if at < 0:
                break
            read = reads.rows[at]
            rank, at = -1 - scratch.rows[read["item"]], read["previous"]
            if rank >= 0 and read["surprise"] and scratch.keys[rank] != neighbour:
                scratch.keys[rank], before = neighbour, picks.neighbours[row, rank]
                if before < picks.sharers.shape[2]:
                    picks.sharers[row, rank, before] = neighbour
                picks.neighbours[row, rank] = before + 1
    for rank in range(size):
        scratch.rows[picks.items[row, rank]] = 0
