"""How an item is scored for a user: a blend of trending with the neighbours' vote."""

from stream.model.arrays import Floats, Ints
from stream.model.shares import Shares, trending
from stream.model.voting import Ballot

VOTERS = 50


def blend(shares: Shares, sharers: Ints, neighbours: Ints, scores: Floats) -> Ballot:
    """`shares` holds those that may be voted for, and `sharers` is each item's trending count."""
    base = sharers / (len(shares.bounds) - 1)
    return Ballot(
        neighbours,
        scores / VOTERS,
        shares.bounds,
        shares.items,
        shares.recency,
        base,
        trending(sharers),
    )
