"""The few items that are worth scoring for one request, with the evidence for each.

They come from four places: what is being read now, the links of the user's last reads, the reads
of the user's neighbours, and the newest items that fit the user's profile. Each has a fixed
size, so the cost of a request does not grow with the feed.
"""

from typing import NamedTuple, Self

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import first_at_least, kernel, prefetch
from stream.model.recommend.concepts import SLOTS, Concepts, overlap
from stream.model.recommend.reads import (
    EARLIER,
    HISTORY,
    LATER,
    NEVER,
    NEXT,
    RING,
    SCALES,
    SMOOTHING,
    Reads,
    last_read,
    last_visit,
)
from stream.model.topk import LOW_HALF, move_best_first

HOT, LINKED, FITTING = 56, 40, 16
NEWEST_ITEMS = 256
VOTING_NEIGHBOURS, VOTES_EACH = 20, 16
MAX_TOP = 200

# The columns of evidence. Six are sums of surprise over links: of the last read or of older ones.
NEXT_OF_LAST, NEXT_OF_OLDER, LATER_1, LATER_5, LATER_20, EARLIER_3 = range(6)
RECENT, VOTE, MERIT = range(6, 9)
# The lists that are followed: how far back the read is, its list, the column, how many links.
_WALKS = np.array(
    [
        (back, which, column, 128 if back == 0 else 48 if back < 5 else 24)
        for back in range(HISTORY)
        for which, column in (
            (NEXT, NEXT_OF_OLDER if back else NEXT_OF_LAST),
            (LATER, LATER_1 if back == 0 else LATER_5 if back < 5 else LATER_20),
            (EARLIER, EARLIER_3),
        )
        if which == LATER or back < 3
    ]
)
_RECENT_LINKS = 24
_MOST_LINKS = int(_WALKS[:, 3].sum())
_MOST_TOUCHED = _MOST_LINKS + VOTING_NEIGHBOURS * VOTES_EACH + MAX_TOP + FITTING + 1
MOST_CANDIDATES = MAX_TOP + LINKED + FITTING
# The slowest scales say least about what is being read now.
_HEAT = np.array([1, 1, 1, 1, 0.3, 0.3])


class Query(NamedTuple):
    """What may be offered. Times are Unix seconds."""

    top: int
    fresh_since: int  # an item was read or published since then
    until: int  # an unread item was published by then
    born_since: int
    allowed: Mask  # by item; if empty, all are
    excluded: Ints
    pool: Ints  # `heat_keys` of the items to draw on, ascending


class Scratch(NamedTuple):
    """One thread's working memory. Row 0 takes the evidence for items that cannot be offered."""

    # By item: `stamp` plus its row, or less if the request has not touched the item.
    rows: Ints
    counters: Ints  # the stamp, the rows in use, and the candidates that the pool gave
    items: Ints  # by row
    evidence: Floats  # rows x columns
    keys: Ints
    history: Ints  # the user's last items
    walks: Ints  # for each list being followed, its next link
    found: Ints  # for each link followed: its read, its column, and whether it adds to RECENT
    candidates: Ints  # rows
    profile: Floats  # by concept slot
    supply: Floats  # by concept slot

    @classmethod
    def for_items(cls, items: int) -> Self:
        return cls(
            np.zeros(items, np.int64),
            np.zeros(3, np.int64),
            np.zeros(_MOST_TOUCHED, np.int32),
            np.zeros((_MOST_TOUCHED, MERIT + 1), np.float32),
            np.zeros(_MOST_TOUCHED, np.int64),
            np.zeros(HISTORY, np.int32),
            np.zeros(len(_WALKS), np.int64),
            np.zeros((_MOST_LINKS, 3), np.int32),
            np.zeros(MOST_CANDIDATES, np.int32),
            np.zeros(SLOTS, np.float32),
            np.zeros(SLOTS, np.float32),
        )


@kernel
def heat_keys(reads: Reads, items: Ints, keys: Ints) -> None:
    """Keys that order items by their shares of the reading, summed over the scales."""
    clock = reads.clock[0]
    for place, item in enumerate(items):
        heat = 0.0
        for scale in range(SCALES):
            total = clock["totals"][scale] + SMOOTHING * clock["growth"][scale]
            heat += _HEAT[scale] * reads.signals[item, scale] / total
        keys[place] = _key(heat, item)


@kernel
def born(reads: Reads, item: int) -> int:
    """When an item was published or else first read, or NEVER."""
    known = reads.items[item]
    return int(known["first"] if known["published"] == NEVER else known["published"])


@kernel
def may_offer(reads: Reads, query: Query, item: int) -> bool:
    known = reads.items[item]
    if known["hidden"] or (len(query.allowed) and not query.allowed[item]):
        return False
    if born(reads, item) < query.born_since:
        return False
    if known["last"] >= query.fresh_since:
        return True
    undated = known["published"] == NEVER and known["last"] == NEVER
    dated = query.fresh_since <= known["published"] <= query.until
    return bool(known["catalogued"] and (undated or dated))


@kernel
def mark_offerable(reads: Reads, query: Query, items: Ints, marks: Mask) -> None:
    for place, item in enumerate(items):
        marks[place] = may_offer(reads, query, item)


@kernel
def begin(reads: Reads, query: Query, user: int, scratch: Scratch) -> None:
    """Forget the last request, and rule out the user's own items."""
    scratch.counters[0] += _MOST_TOUCHED
    stamp, scratch.counters[1] = scratch.counters[0], 1
    row = reads.newest[user] if user >= 0 else -1
    while row >= 0:
        scratch.rows[reads.rows[row]["item"]], row = stamp, reads.rows[row]["previous"]
    for item in query.excluded:
        scratch.rows[item] = stamp


@kernel
def follow_links(reads: Reads, history: Ints, scratch: Scratch) -> None:
    """Add up the links of the items in `history`, which has the last one first."""
    clock, walks, found = reads.clock[0], scratch.walks, scratch.found
    oldest, lists, links = max(clock["links"] - RING, 0), 0, 0
    while lists < len(_WALKS) and _WALKS[lists, 0] < len(history):
        walks[lists] = reads.items[history[_WALKS[lists, 0]]]["heads"][_WALKS[lists, 1]]
        lists += 1
    # All lists take one step at a time, so that their waits for memory overlap.
    depth, moved = 0, True
    while moved:
        moved = False
        for walk in range(lists):
            if depth >= _WALKS[walk, 3]:
                break
            if walks[walk] > oldest:
                link = reads.links[walks[walk] & RING - 1]
                walks[walk] -= link["back"]
                prefetch(reads.links, walks[walk] & RING - 1)
                prefetch(reads.rows, link["read"])
                found[links, 0], found[links, 1] = link["read"], _WALKS[walk, 2]
                found[links, 2] = depth < _RECENT_LINKS and _WALKS[walk, 1] == LATER
                links, moved = links + 1, True
        depth += 1

    for link in range(links):
        read = reads.rows[found[link, 0]]
        if read["surprise"]:
            evidence = scratch.evidence[_row_of(read["item"], scratch)]
            recency = _recency(clock["now"] - read["time"])
            evidence[found[link, 1]] += read["surprise"]
            evidence[RECENT] += recency * found[link, 2]
            evidence[MERIT] += recency + np.float32(0.05)


@kernel
def count_votes(reads: Reads, neighbours: Ints, similarities: Floats, scratch: Scratch) -> None:
    """Add up the last reads of those of the user's neighbours who have a similarity."""
    for place in range(min(len(similarities), VOTING_NEIGHBOURS)):
        row = last_read(reads, neighbours[place])
        for _ in range(VOTES_EACH):
            if row < 0:
                break
            read = reads.rows[row]
            if read["surprise"]:
                evidence = scratch.evidence[_row_of(read["item"], scratch)]
                evidence[VOTE] += similarities[place] * read["surprise"]
                evidence[MERIT] += _recency(reads.clock[0]["now"] - read["time"]) + np.float32(0.05)
            row = last_visit(reads.rows, read["previous"])


@kernel
def choose_hot(reads: Reads, query: Query, scratch: Scratch) -> int:
    """Make the pool's best the first candidates. Returns how many there are."""
    size = 0
    for place in range(len(query.pool) - 1, -1, -1):
        item = LOW_HALF - (query.pool[place] & LOW_HALF)
        if scratch.rows[item] != scratch.counters[0] and may_offer(reads, query, item):
            size = _choose(_row_of(item, scratch), size, scratch)
            if size == max(HOT, query.top):
                break
    scratch.counters[2] = size
    return size


@kernel
def choose_linked(reads: Reads, query: Query, size: int, wanted: int, scratch: Scratch) -> int:
    """Add the items with the most evidence to the `size` candidates. Returns their new number."""
    keys = 0
    for row in range(1, scratch.counters[1]):
        if scratch.evidence[row, MERIT] > 0 and may_offer(reads, query, scratch.items[row]):
            scratch.keys[keys], keys = (
                _key(scratch.evidence[row, MERIT], scratch.items[row]),
                keys + 1,
            )
    return _choose_best(keys, wanted, size, scratch)


@kernel
def choose_fitting(
    reads: Reads, concepts: Concepts, query: Query, size: int, scratch: Scratch
) -> int:
    """Likewise for the newest items of the catalogue that fit the loaded profile."""
    keys, end = 0, first_at_least(concepts.published, query.until + 1)
    for item in concepts.by_publication[max(end - NEWEST_ITEMS, 0) : end]:
        row = scratch.rows[item] - scratch.counters[0]
        if row == 0 or (row > 0 and scratch.evidence[row, MERIT] < 0):
            continue
        fit = overlap(concepts, item, scratch.profile, scratch.supply)
        if fit > 0 and may_offer(reads, query, item):
            scratch.keys[keys], keys = _key(fit, item), keys + 1
    return _choose_best(keys, FITTING, size, scratch)


@kernel
def _choose_best(keys: int, wanted: int, size: int, scratch: Scratch) -> int:
    for key in scratch.keys[: move_best_first(scratch.keys[:keys], wanted)]:
        size = _choose(_row_of(LOW_HALF - (key & LOW_HALF), scratch), size, scratch)
    return size


@kernel
def _choose(row: int, size: int, scratch: Scratch) -> int:
    scratch.candidates[size], scratch.evidence[row, MERIT] = row, -1
    return size + 1


@kernel
def _row_of(item: int, scratch: Scratch) -> int:
    row = scratch.rows[item] - scratch.counters[0]
    if row < 0:
        row = scratch.counters[1]
        scratch.counters[1] += 1
        scratch.rows[item], scratch.items[row] = scratch.counters[0] + row, item
        for column in range(MERIT + 1):
            scratch.evidence[row, column] = 0
    return int(row)


@kernel
def _recency(seconds: int) -> np.float32:
    return np.float32(3600) / np.float32(3600 + seconds)


@kernel
def _key(value: float, item: int) -> int:
    """Floats from zero up are in the order of their bits."""
    return int(np.int64(np.float32(value).view(np.int32)) << 32 | LOW_HALF - item)
