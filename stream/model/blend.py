"""How an item is scored for a user: a blend of the neighbours' vote with what is hot.

    score(u, i) = vote(u, i)^2 * momentum(i)^(1/4) + heat(i) / users

The vote is the part of the user's neighbours who shared the item, each counted by the square of
their similarity and by recency. Squaring it makes the blend suit the feed: where neighbours agree
it outweighs heat, and where they scatter it fades. Heat is the number of users who shared the
item, each halved for every interval since. The constants were chosen on the early splits of
benchmarks/quality.py.
"""

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.shares import Shares, trending
from stream.model.voting import Ballot, Ranking

VOTERS = 50

# Added to an item's sharers in its momentum, so that one fresh share does not look like a surge.
DOUBT = 3

# Every follower of a user reads that user's votes, so one prolific account must not have many.
MAX_VOTES = 500


def blend(shares: Shares, sharers: Ints, neighbours: Ints, scores: Floats) -> Ballot:
    """`shares` holds those that count, and `sharers` is each item's number of users in trending."""
    users, items = len(neighbours), len(sharers)
    heat = np.bincount(shares.items, 0.5**shares.ages, items)
    momentum = heat / (np.bincount(shares.items, shares.recency, items) + DOUBT)
    votes = shares.recency * (momentum ** (1 / 8))[shares.items]
    cast = _strongest(shares, votes)
    voting = shares.where(cast)

    say = scores**2
    total = say.sum(axis=1, keepdims=True)
    np.divide(say, total, out=say, where=total > 0)

    trend = trending(sharers)
    hot = Ranking(trend[np.lexsort((trend, -heat[trend]))], heat / users)
    fallback = Ranking(trend, sharers / users)
    return Ballot(neighbours, say, voting.bounds, voting.items, votes[cast], hot, fallback)


def _strongest(shares: Shares, votes: Floats) -> Mask:
    cast = np.ones(len(votes), np.bool_)
    for user in np.flatnonzero(np.diff(shares.bounds) > MAX_VOTES):
        own = slice(shares.bounds[user], shares.bounds[user + 1])
        cast[own][np.argsort(-votes[own], kind="stable")[MAX_VOTES:]] = False
    return cast
