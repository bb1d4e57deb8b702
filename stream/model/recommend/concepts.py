"""How well an item's concepts in the catalogue fit a user's profile.

A concept is a slot of a hash table (the hashing trick), so no vocabulary has to be kept in step.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel
from stream.model.recommend.reads import HISTORY, Reads, Records, last_read, last_visit

SLOTS = 2**20
# An item's first concepts, and a user's newest mentions, so that a request's cost is bounded.
ITEM_CONCEPTS, MENTIONS = 32, 128

MENTION = np.dtype([("interval", np.int64), ("slot", np.int32), ("previous", np.int32)])


class Concepts(NamedTuple):
    bounds: Ints  # item i has the slots from bounds[i] to bounds[i + 1]; later items have none
    slots: Ints
    by_publication: Ints  # the items that have any, oldest first
    published: Ints  # their times
    mentions: Records  # MENTION: the concepts that users mentioned themselves
    newest: Ints  # by user: the last mention, or -1


@kernel
def chain_mentions(concepts: Concepts, first: int, users: Ints) -> None:
    for place, user in enumerate(users):
        concepts.mentions[first + place]["previous"] = concepts.newest[user]
        concepts.newest[user] = first + place


@kernel
def last_mention_before(mentions: Records, row: int, interval: int) -> int:
    """Going back from one of a user's mentions, the first of an earlier interval, or -1."""
    while row >= 0 and mentions[row]["interval"] >= interval:
        row = mentions[row]["previous"]
    return row


@kernel
def add_item(concepts: Concepts, item: int, table: Floats, weight: float) -> bool:
    """Spread a weight over an item's slots, or with 0 clear them. Returns whether it has any."""
    low, high = _span(concepts, item)
    for slot in concepts.slots[low:high]:
        table[slot] = table[slot] + weight / (high - low) if weight else 0
    return high > low


@kernel
def load_profile(
    reads: Reads, concepts: Concepts, user: int, profile: Floats, weight: float
) -> float:
    """Add the user's concepts to `profile`, or with 0 clear them. Returns how many mentions."""
    total = 0.0
    if user < 0 or not len(concepts.slots):
        return total
    row = last_read(reads, user)
    for _ in range(HISTORY):
        if row < 0:
            break
        total += add_item(concepts, reads.rows[row]["item"], profile, weight)
        row = last_visit(reads.rows, reads.rows[row]["previous"])
    row = concepts.newest[user]
    for _ in range(MENTIONS):
        if row < 0:
            break
        slot, row = concepts.mentions[row]["slot"], concepts.mentions[row]["previous"]
        profile[slot] = profile[slot] + weight if weight else 0
        total += 1
    return total


@kernel
def overlap(concepts: Concepts, item: int, profile: Floats, supply: Floats) -> float:
    """The mean over an item's concepts of the profile, divided by `supply` where there is any.

    It is -1 for an item with no concepts.
    """
    total, (low, high) = 0.0, _span(concepts, item)
    for slot in concepts.slots[low:high]:
        total += profile[slot] / supply[slot] if supply[slot] else profile[slot]
    return total / (high - low) if high > low else -1


@kernel
def _span(concepts: Concepts, item: int) -> tuple[int, int]:
    if item + 1 >= len(concepts.bounds):
        return 0, 0
    return concepts.bounds[item], min(
        concepts.bounds[item + 1], concepts.bounds[item] + ITEM_CONCEPTS
    )
