"""How an item is scored for a user: a blend of the neighbours' vote with what is hot.

    score(u, i) = vote(u, i)^2 * momentum(i)^(1/4) + heat(i) / users

The vote is the part of the user's neighbours who shared the item, each counted by the square of
their similarity and by recency. Squaring it makes the blend suit the feed: where neighbours agree
it outweighs heat, and where they scatter it fades. Heat is the number of users who shared the
item, each halved for every interval since. The constants were chosen on the early splits of
benchmarks/quality.py.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import kernel, prefetch
from stream.model.recommend.shares import Shares, trending
from stream.model.threads import blocks, in_threads
from stream.model.topk import key_of, millionths, offer, ranked

NAMED_SHARERS = 3
BLOCK_ROWS = 8192
VOTERS = 50

# Added to an item's sharers in its momentum, so that one fresh share does not look like a surge.
DOUBT = 3

# Every follower of a user reads that user's votes, so one prolific account must not have many.
MAX_VOTES = 500


class Ranking(NamedTuple):
    """Scores that are the same for every user."""

    order: Ints  # the items that need no vote, from the highest score down and then by number
    scores: Floats  # by item


class Ballot(NamedTuple):
    """`score(u, i) = base(i) + (the sum over u's neighbours v of weights(u, v) * vote(v, i))^2`."""

    neighbours: Ints  # users x voters, nearest first, padded with -1
    weights: Floats  # users x voters
    bounds: Ints  # user v casts the votes from bounds[v] to bounds[v + 1]
    items: Ints
    votes: Floats  # above zero
    base: Ranking
    fallback: Ranking  # in place of the base, for a user whose neighbours offer nothing


class Picks(NamedTuple):
    """Users x top, by score and then by item."""

    items: Ints  # padded with -1
    scores: Floats  # rounded to six decimals
    neighbours: Ints  # how many of the user's neighbours shared the item
    sharers: Ints  # users x top x named: the nearest of those, padded with -1


def pick(ballot: Ballot, shares: Shares, top: int, named: int, threads: int) -> Picks:
    """The `top` items for each user, among those that are not the user's own `shares`."""
    shape, items = (len(ballot.neighbours), top), len(ballot.base.scores)
    picks = Picks(
        np.full(shape, -1, np.int32),
        np.zeros(shape),
        np.zeros(shape, np.int16),
        np.full((*shape, named), -1, np.int32),
    )

    def pick_block(block: slice) -> None:
        tally, touched = np.zeros(items), np.empty(items + 1, np.int32)
        keys = np.zeros(picks.items[block].shape, np.int64)
        _pick(ballot, shares, block.start, keys, tally, touched)
        picks.items[block], picks.scores[block] = ranked(keys)
        _count_sharers(ballot, shares, block.start, block.stop, picks, np.zeros(items, np.uint8))

    in_threads(pick_block, blocks(shape[0], BLOCK_ROWS), threads)
    return picks


@kernel
def _pick(
    ballot: Ballot, shares: Shares, low: int, keys: Ints, tally: Floats, touched: Ints
) -> None:
    for user in range(low, low + len(keys)):
        best = keys[user - low]
        own = shares.items[shares.bounds[user] : shares.bounds[user + 1]]
        for item in own:
            tally[item] = -np.inf
        _fetch(ballot.neighbours[user], ballot.bounds, ballot.items)
        _fetch(ballot.neighbours[user], ballot.bounds, ballot.votes)
        voted = 0
        for rank, voter in enumerate(ballot.neighbours[user]):
            if voter < 0:
                break
            weights = ballot.weights[user, rank]
            for entry in range(ballot.bounds[voter], ballot.bounds[voter + 1]):
                item = ballot.items[entry]
                touched[voted] = item
                voted += tally[item] == 0
                tally[item] += weights * ballot.votes[entry]
        unvoted = ballot.base if voted else ballot.fallback
        for item in unvoted.order:
            if tally[item] == 0 and not offer(best, _key(unvoted.scores[item], item)):
                break
        for item in touched[:voted]:
            offer(best, _key(ballot.base.scores[item] + tally[item] ** 2, item))
            tally[item] = 0
        for item in own:
            tally[item] = 0


@kernel
def _fetch(voters: Ints, bounds: Ints, entries: Ints | Floats) -> None:
    """Ask for the voters' rows all at once, as they lie far apart in memory."""
    for voter in voters:
        prefetch(entries, bounds[voter])


@kernel
def _key(score: float, item: int) -> int:
    return key_of(max(millionths(score), 1), item)


@kernel
def _count_sharers(
    ballot: Ballot, shares: Shares, low: int, high: int, picks: Picks, places: Ints
) -> None:
    """`places` holds, for each item, one more than its place in the list at hand."""
    for user in range(low, high):
        items = picks.items[user]
        while len(items) and items[-1] < 0:
            items = items[:-1]
        for place, item in enumerate(items):
            places[item] = place + 1
        _fetch(ballot.neighbours[user], shares.bounds, shares.items)
        for voter in ballot.neighbours[user]:
            if voter < 0:
                break
            shared = shares.items[shares.bounds[voter] : shares.bounds[voter + 1]]
            # Search a prolific neighbour's items, or each of its followers would read them all.
            if len(shared) > 16 * len(items):
                for place, item in enumerate(items):
                    if shared[np.searchsorted(shared[:-1], item)] == item:
                        _note_sharer(picks, user, place, voter)
            else:
                for item in shared:
                    if places[item]:
                        _note_sharer(picks, user, places[item] - 1, voter)
        for item in items:
            places[item] = 0


@kernel
def _note_sharer(picks: Picks, user: int, place: int, sharer: int) -> None:
    before = picks.neighbours[user, place]
    if before < picks.sharers.shape[2]:
        picks.sharers[user, place, before] = sharer
    picks.neighbours[user, place] = before + 1


def blend(shares: Shares, sharers: Ints, neighbours: Ints, scores: Floats) -> Ballot:
    """`shares` holds those that count, and `sharers` is each item's number of users in trending."""
    users, items = len(neighbours), len(sharers)
    heat = np.bincount(shares.items, 0.5**shares.ages, items)
    momentum = heat / (np.bincount(shares.items, shares.recency, items) + DOUBT)
    votes = shares.recency * (momentum ** (1 / 8))[shares.items]
    cast = _strongest(shares, votes)
    voting = shares.where(cast)

    weights = scores**2
    total = weights.sum(axis=1, keepdims=True)
    np.divide(weights, total, out=weights, where=total > 0)

    trend = trending(sharers)
    hot = Ranking(trend[np.lexsort((trend, -heat[trend]))], heat / users)
    fallback = Ranking(trend, sharers / users)
    return Ballot(neighbours, weights, voting.bounds, voting.items, votes[cast], hot, fallback)


def _strongest(shares: Shares, votes: Floats) -> Mask:
    cast = np.ones(len(votes), np.bool_)
    for user in np.flatnonzero(np.diff(shares.bounds) > MAX_VOTES):
        own = slice(shares.bounds[user], shares.bounds[user + 1])
        cast[own][np.argsort(-votes[own], kind="stable")[MAX_VOTES:]] = False
    return cast
