"""Passes over a tile's partial sums, written to compile to vector instructions."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Ints, aligned_zeros
from stream.model.kernels import inlined, kernel
from stream.model.search.estimates import TILE
from stream.model.search.flags import Flags, flag_scratch, flagged
from stream.model.topk import LOW_HALF

SEEDS_PER_PLACE = 2.5
CHUNK = 2048  # slots that are scanned before the floor can rise


class Candidates(NamedTuple):
    """One thread's scratch for finding candidates."""

    sums: Ints  # for a tile's slots, what the scattered features add; zero between tiles
    groups: int
    peaks: Ints
    flags: Flags
    slots: Ints  # the result of `seed` and `scan`
    estimates: Ints  # and the sums of those slots
    leaders: Ints  # the best so far, ascending


def candidate_scratch(slots: int, depth: int) -> Candidates:
    slots, groups = min(slots, TILE), -(-int(SEEDS_PER_PLACE * depth) // 16) * 16
    columns = groups * max(1, min(1024, slots // 32) // groups)
    return Candidates(
        aligned_zeros(-(-slots // columns) * columns, np.int32),
        groups,
        aligned_zeros(columns, np.int32),
        flag_scratch(CHUNK),
        np.empty(2 * CHUNK + groups, np.int64),
        np.empty(2 * CHUNK + groups, np.int64),
        np.empty(depth, np.int64),
    )


@kernel
def seed(scratch: Candidates) -> int:
    """Take the slot with about the highest sum from each group of slots. Returns how many."""
    peaks, columns = scratch.peaks, len(scratch.peaks)
    rows = len(scratch.sums) // columns
    row_mask = 0
    while row_mask < rows:
        row_mask = 2 * row_mask + 1
    # With the sums read as a table, the row in the low bits of each lets `max` find the row too.
    peaks[:] = 0
    for row in range(rows):
        sums = scratch.sums[row * columns : (row + 1) * columns]
        high, low = np.int32(~row_mask), np.int32(row)  # or the lanes would be 64 bits wide
        for column in range(columns):
            peaks[column] = max(peaks[column], np.int32(np.int32(sums[column] & high) | low))
    found, width = 0, columns // scratch.groups
    for group in range(scratch.groups):
        best = 0
        for column in range(group * width, (group + 1) * width):
            best = max(best, peaks[np.uint64(column)] << 32 | column)
        if best >> 32 > row_mask:
            scratch.slots[found] = (best >> 32 & row_mask) * columns + (best & LOW_HALF)
            scratch.estimates[found] = scratch.sums[scratch.slots[found]]
            found += 1
    return found


@inlined
def scan(
    scratch: Candidates, norms: Ints, reach: np.int32, floor: np.int32, start: int, found: int
) -> int:
    """Add to the candidates a chunk's slots whose `sum + reach * norm` meets the floor.

    It clears their sums, and returns the new number of candidates.
    """
    sums, flags = scratch.sums[start & TILE - 1 :], scratch.flags.marks
    steps = norms[start : start + CHUNK]
    for at in range(len(steps)):
        total = bound = sums[at]
        if reach:  # the compiler takes this test out of the loop
            head = np.int32(reach * steps[at])
            # On the head alone, a duplicate is behind enough others with that head.
            bound = np.int32(total + (max(head, np.int32(-head)) if total > 0 else head))
        flags[at], sums[at] = bound >= floor, total if bound >= floor else 0
    taken = flagged(scratch.flags, len(steps), scratch.slots[found:])
    for at in range(np.uint64(found), np.uint64(found + taken)):
        place = np.uint64(scratch.slots[at])
        scratch.estimates[at], sums[place] = sums[place], 0
        scratch.slots[at] += start
    return found + taken
