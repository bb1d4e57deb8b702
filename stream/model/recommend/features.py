"""A table of features x candidates for one request. Every feature is the logarithm of a ratio."""

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel
from stream.model.recommend import candidates
from stream.model.recommend.candidates import LINKED, RECENT, VOTE, Query, Scratch, born
from stream.model.recommend.concepts import Concepts, add_item, load_profile, overlap
from stream.model.recommend.reads import (
    HISTORY,
    NEVER,
    SCALES,
    SIX_HOURS,
    TEN_MINUTES,
    Reads,
    last_read,
    last_visit,
    segment_at,
    smoothed_share,
)

FEATURES = (
    *("share_2m", "share_10m", "share_1h", "share_6h", "share_36h", "share_9d"),
    *("segment_10m", "segment_6h", "age", "unseen"),
    *("next_of_last", "next_of_older", "later_1", "later_5", "later_20", "earlier", "recent"),
    *("vote", "match", "unread"),
)
_SEGMENT, _AGE, _UNSEEN, _LINKS, _MATCH, _UNREAD = map(
    FEATURES.index, ("segment_10m", "age", "unseen", "next_of_last", "match", "unread")
)

# No item is as good as impossible, however long ago it was read.
_LEAST_SHARE = 0.0005
# How much evidence, in reads, a segment or a profile needs to count as much as everyone does.
_SEGMENT_DOUBT, _PROFILE_DOUBT = 30.0, 2.0
# The sum of surprise that doubles a ratio: about one read of an item with a share of 1%.
_LINK_UNIT = 10.0
_OLDEST = 2**22  # seconds
# A story that nobody has read yet is given the benefit of the doubt, if it fits the profile.
_UNREAD_BOOST, _UNREAD_HALF_LIFE = 100.0, 12 * 3600


@kernel
def tabulate(
    reads: Reads,
    concepts: Concepts,
    query: Query,
    user: int,
    neighbours: Ints,
    similarities: Floats,
    scratch: Scratch,
    table: Floats,
) -> tuple[int, int]:
    """Fill `table` for a user, or -1 for a stranger. Returns the segment and its width."""
    visit = row = last_read(reads, user)
    length = 0
    while row >= 0 and length < HISTORY:
        scratch.history[length], length = reads.rows[row]["item"], length + 1
        row = last_visit(reads.rows, reads.rows[row]["previous"])

    candidates.begin(reads, query, user, scratch)
    candidates.follow_links(reads, scratch.history[:length], scratch)
    candidates.count_votes(reads, neighbours, similarities, scratch)
    size = candidates.choose_hot(reads, query, scratch)
    size = candidates.choose_linked(reads, query, size, LINKED, scratch)
    mentions = load_profile(reads, concepts, user, scratch.profile, 1.0)
    if mentions:
        size = candidates.choose_fitting(reads, concepts, query, size, scratch)

    segment = segment_at(reads.rows, visit, reads.clock[0]["now"])
    _item_ratios(
        reads, segment, reads.rows[visit]["time"] if visit >= 0 else NEVER, size, scratch, table
    )
    _link_ratios(size, scratch, table)
    if mentions:
        _match_ratios(reads, concepts, mentions, size, scratch, table)
        load_profile(reads, concepts, user, scratch.profile, 0.0)
    for feature in range(len(table)):
        _take_logarithms(table[feature, :size])
    return segment, size


@kernel
def _item_ratios(
    reads: Reads, segment: int, visited: int, size: int, scratch: Scratch, table: Floats
) -> None:
    clock = reads.clock[0]
    for place in range(size):
        item, share = scratch.items[scratch.candidates[place]], 0.0
        for scale in range(SCALES - 1, -1, -1):
            share = smoothed_share(reads, item, scale, share)
            table[scale, place] = share + _LEAST_SHARE
        for slow, scale in enumerate((TEN_MINUTES, SIX_HOURS)):
            column, doubt = SCALES + 2 * segment + slow, _SEGMENT_DOUBT * clock["growth"][scale]
            observed = reads.signals[item, column] / table[scale, place]
            table[_SEGMENT + slow, place] = (observed + doubt) / (clock["totals"][column] + doubt)
        table[_AGE, place] = min(max(clock["now"] - born(reads, item), 0), _OLDEST) / 600 + 1
        table[_UNSEEN, place] = 2 if born(reads, item) > visited > NEVER else 1
        table[_MATCH, place] = table[_UNREAD, place] = 1


@kernel
def _link_ratios(size: int, scratch: Scratch, table: Floats) -> None:
    recent = np.float32(1)
    for row in range(1, scratch.counters[1]):
        recent += scratch.evidence[row, RECENT]
    for column in range(VOTE + 1):
        scale = np.float32(200 / recent if column == RECENT else 1 / _LINK_UNIT)
        for place in range(size):
            evidence = scratch.evidence[scratch.candidates[place], column]
            table[_LINKS + column, place] = np.float32(1) + scale * evidence


@kernel
def _match_ratios(
    reads: Reads, concepts: Concepts, mentions: float, size: int, scratch: Scratch, table: Floats
) -> None:
    """A concept's part of the profile over its part of what is on offer, averaged for each item."""
    supply, items, rows = scratch.supply, scratch.items, scratch.candidates[:size]
    for place, row in enumerate(rows):
        add_item(concepts, items[row], supply, np.float64(table[SIX_HOURS, place]))
    for place, row in enumerate(rows):
        item = items[row]
        observed = overlap(concepts, item, scratch.profile, supply)
        if observed >= 0:
            table[_MATCH, place] = (observed + _PROFILE_DOUBT) / (mentions + _PROFILE_DOUBT)
        if observed > 0 and reads.items[item]["last"] == NEVER:
            age = max(reads.clock[0]["now"] - born(reads, item), 0)
            table[_UNREAD, place] = 1 + _UNREAD_BOOST * np.exp2(-age / _UNREAD_HALF_LIFE)
    for row in rows:
        add_item(concepts, items[row], supply, 0.0)


@kernel
def _take_logarithms(values: Floats) -> None:
    """To five decimals. Unlike `math.log`, this compiles to vector instructions."""
    for place in range(len(values)):
        bits = np.float32(values[place]).view(np.int32)
        mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
        x = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
        series = np.float32(2 / 5) + x * x * np.float32(2 / 7)
        series = np.float32(2) + x * x * (np.float32(2 / 3) + x * x * series)
        values[place] = np.float32((bits >> 23) - 127) * np.float32(np.log(2)) + x * series
