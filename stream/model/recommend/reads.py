"""Who read what and when, in flat arrays that take one more read at a constant cost.

An item's *signal* is its reads with exponential decay, at several half-lives. It is kept as
forward decay (Cormode et al. 2009): a read adds a weight that grows with its time, so nothing
has to be updated as time passes.

An item's *links* are lists, newest first, of what its readers also read. All lists share one ring
buffer, so the oldest links are overwritten and memory is bounded.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.model.arrays import Floats, Ints, Mask
from stream.model.kernels import kernel, prefetch

type Records = NDArray[Any]

HALF_LIVES = np.array([120.0, 600, 3600, 6 * 3600, 36 * 3600, 9 * 86_400])
SCALES = len(HALF_LIVES)
TEN_MINUTES, SIX_HOURS = 1, 3
# A scale's share leans on the next slower scale's as much as on this many reads of its own.
SMOOTHING = 10.0

NEW, IN_SESSION, RETURNING = SEGMENTS = range(3)
SESSION_SECONDS = 1800
# After a column for each scale, each segment has one for ten minutes and one for six hours.
SIGNALS = SCALES + 2 * len(SEGMENTS)

# What a reader of the item read: next in the session, within 20 reads, and in the two before.
NEXT, LATER, EARLIER = LISTS = range(3)
HISTORY, EARLIER_READS = 20, 2
RING = 2**22

NEVER = -(2**50)
# A user's reads are searched this far back for a read's place, so that a bot cannot slow us down.
_SEARCH_DEPTH = 256
_RESCALE_AFTER = 500 * HALF_LIVES[0]  # 2^500 is well within a float64

READ = np.dtype(
    [
        ("time", np.int64),  # of the user's first event for the item in an interval
        ("user", np.int32),
        ("item", np.int32),
        ("previous", np.int32),  # the user's read before this one, or -1
        ("count", np.float32),  # 0 for "not this"
        # 1 / sqrt(the item's share at the time): a popular item says little about its reader.
        # It is 0 for a read that counts for nothing, such as a hidden user's.
        ("surprise", np.float32),
        ("segment", np.int32),
    ]
)
ITEM = np.dtype(
    [
        ("first", np.int64),  # the times of the first and last counted reads, or NEVER
        ("last", np.int64),
        ("published", np.int64),  # or NEVER
        ("heads", np.int64, (len(LISTS),)),  # the number of each list's newest link, from 1
        ("catalogued", np.bool_),  # whether it may be offered before anyone has read it
        ("hidden", np.bool_),
    ],
    align=True,
)
LINK = np.dtype([("back", np.int32), ("read", np.int32)])  # `back` to the list's next link
CLOCK = np.dtype(
    [
        ("now", np.int64),  # the time of the newest counted read
        ("landmark", np.int64),  # when a read adds 1 to a signal
        ("links", np.int64),  # how many have been written
        ("items", np.int64),  # how many are in use
        ("totals", np.float64, (SIGNALS,)),  # the sum of all items' signals
        ("growth", np.float64, (SCALES,)),  # what a read adds now
    ]
)


class Reads(NamedTuple):
    rows: Records  # READ
    newest: Ints  # by user: the last read, or -1
    items: Records  # ITEM
    signals: Floats  # items x SIGNALS
    links: Records  # LINK
    clock: Records  # one CLOCK


@kernel
def enter(reads: Reads, order: Ints, linked: bool) -> None:
    """Take in the rows `order`, oldest first. Those that count come with a surprise above zero."""
    for place, row in enumerate(order):
        prefetch(reads.rows, order[min(place + 16, len(order) - 1)])
        prefetch(reads.newest, reads.rows[order[min(place + 8, len(order) - 1)]]["user"])
        _enter(reads, row, linked)


@kernel
def enter_or_merge(reads: Reads, first: int, interval: int, earlier: Ints) -> None:
    """As `enter` for rows from `first` on, which may repeat a user's item within an interval.

    `earlier` receives the time of the user's other read of each row's item, or NEVER.
    """
    for place in range(len(earlier)):
        read = reads.rows[first + place]
        twin = _same_item(reads.rows, reads.newest[read["user"]], read["item"])
        earlier[place] = reads.rows[twin]["time"] if twin >= 0 else NEVER
        if earlier[place] // interval != read["time"] // interval:
            _enter(reads, first + place, True)
            continue
        kept = reads.rows[twin]
        before = _weight(kept["count"])
        kept["count"] += read["count"]
        if kept["surprise"]:
            _add_to_signal(reads, kept, _weight(kept["count"]) - before)
        read["count"] = read["surprise"] = 0


@kernel
def recount(reads: Reads, size: int, changed: Mask) -> None:
    """Make the `changed` items' signals again, from those of `size` rows that still count."""
    clock = reads.clock[0]
    for item in range(len(changed)):
        if changed[item]:
            reads.signals[item] = 0
            reads.items[item]["first"] = reads.items[item]["last"] = NEVER
    for row in range(size):
        read = reads.rows[row]
        if changed[read["item"]] and read["surprise"]:
            _add_to_signal(reads, read, _weight(read["count"]))
    clock["totals"][:] = 0
    for item in range(len(changed)):
        for column in range(SIGNALS):
            clock["totals"][column] += reads.signals[item, column]


@kernel
def last_visit(rows: Records, row: int) -> int:
    """The read at or before `row` that is not a "not this", or -1."""
    for _ in range(_SEARCH_DEPTH):
        if row < 0 or rows[row]["count"]:
            return row
        row = rows[row]["previous"]
    return -1


@kernel
def last_read(reads: Reads, user: int) -> int:
    """A user's `last_visit`. The user -1 is a stranger."""
    return last_visit(reads.rows, reads.newest[user]) if user >= 0 else -1


@kernel
def segment_at(rows: Records, visit: int, time: int) -> int:
    if visit < 0:
        return NEW
    return IN_SESSION if time - rows[visit]["time"] < SESSION_SECONDS else RETURNING


@kernel
def smoothed_share(reads: Reads, item: int, scale: int, slower: float) -> float:
    """An item's part of all reading at one scale, given that at the next slower one."""
    clock = reads.clock[0]
    prior = SMOOTHING * clock["growth"][scale]
    return float((reads.signals[item, scale] + prior * slower) / (clock["totals"][scale] + prior))


@kernel
def share_at(reads: Reads, item: int, fastest: int) -> float:
    share = 0.0
    for scale in range(SCALES - 1, fastest - 1, -1):
        share = smoothed_share(reads, item, scale, share)
    return share


@kernel
def _enter(reads: Reads, row: int, linked: bool) -> None:
    rows, read = reads.rows, reads.rows[row]
    later, before = -1, reads.newest[read["user"]]
    for _ in range(_SEARCH_DEPTH):
        if before < 0 or rows[before]["time"] <= read["time"]:
            break
        later, before = before, rows[before]["previous"]
    read["previous"] = before
    if later < 0:
        reads.newest[read["user"]] = row
    else:
        rows[later]["previous"] = row

    visit = last_visit(rows, before)
    read["segment"] = segment_at(rows, visit, read["time"])
    if read["surprise"]:
        _advance(reads, read["time"])
        _add_to_signal(reads, read, _weight(read["count"]))
        read["surprise"] = 1 / math.sqrt(share_at(reads, read["item"], TEN_MINUTES) + 0.002)
        if linked:
            _link_history(reads, row, visit)


@kernel
def _same_item(rows: Records, row: int, item: int) -> int:
    for _ in range(_SEARCH_DEPTH):
        if row < 0 or (rows[row]["item"] == item and rows[row]["count"]):
            return row
        row = rows[row]["previous"]
    return -1


@kernel
def _weight(count: float) -> float:
    """Heavier events count for more, but no one user can outweigh a crowd."""
    return 1.0 if count == 1 else 1 + math.log(count)


@kernel
def _advance(reads: Reads, time: int) -> None:
    clock = reads.clock[0]
    if time <= clock["now"]:
        return
    if time - clock["landmark"] > _RESCALE_AFTER:
        for column in range(SIGNALS):
            decay = 2.0 ** ((clock["landmark"] - time) / HALF_LIVES[_scale_of(column)])
            clock["totals"][column] *= decay
            for item in range(clock["items"]):
                reads.signals[item, column] *= decay
        clock["landmark"] = time
    clock["now"] = time
    for scale in range(SCALES):
        clock["growth"][scale] = np.exp2((time - clock["landmark"]) / HALF_LIVES[scale])


@kernel
def _scale_of(column: int) -> int:
    return column if column < SCALES else SIX_HOURS if (column - SCALES) % 2 else TEN_MINUTES


@kernel
def _add_to_signal(reads: Reads, read: Any, weight: float) -> None:
    clock, item, time = reads.clock[0], reads.items[read["item"]], read["time"]
    item["first"] = time if item["last"] == NEVER else min(item["first"], time)
    item["last"] = max(item["last"], time)
    signal, own = reads.signals[read["item"]], SCALES + 2 * read["segment"]
    for scale in range(SCALES):
        growth = clock["growth"][scale]
        if time != clock["now"]:
            growth = np.exp2((time - clock["landmark"]) / HALF_LIVES[scale])
        signal[scale] += weight * growth
        clock["totals"][scale] += weight * growth
        if scale in (TEN_MINUTES, SIX_HOURS):
            signal[own + (scale == SIX_HOURS)] += weight * growth
            clock["totals"][own + (scale == SIX_HOURS)] += weight * growth


@kernel
def _link_history(reads: Reads, row: int, visit: int) -> None:
    read = reads.rows[row]
    for back in range(HISTORY):
        if visit < 0:
            return
        other = reads.rows[visit]
        _link(reads, other["item"], LATER, row)
        if back == 0 and read["segment"] == IN_SESSION:
            _link(reads, other["item"], NEXT, row)
        if back < EARLIER_READS:
            _link(reads, read["item"], EARLIER, visit)
        visit = last_visit(reads.rows, other["previous"])


@kernel
def _link(reads: Reads, item: int, which: int, row: int) -> None:
    clock, heads = reads.clock[0], reads.items[item]["heads"]
    clock["links"] += 1
    link = reads.links[clock["links"] & RING - 1]
    link["back"], link["read"] = min(clock["links"] - heads[which], RING), row
    heads[which] = clock["links"]
