"""Passes over every slot's partial estimate, written to compile to vector instructions."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stream.model.arrays import Ints
from stream.model.kernels import kernel
from stream.model.topk import LOW_HALF

SEEDS_PER_PLACE = 2.5
CHUNK = 1024  # slots that `scan` tests at once
WORDS = 64  # of flags, tested at once for any that is set
BATCH = 1024  # candidates after which it stops, so that the floor can rise


class Candidates(NamedTuple):
    """One thread's scratch for finding candidates."""

    sums: Ints  # slot -> what the scattered features add; zero between users
    groups: int
    peaks: Ints
    flags: Ints
    flag_words: Ints  # the same memory, eight flags at a time
    slots: Ints  # the result of `seed` and `scan`
    estimates: Ints  # and the sums of those slots


def candidate_scratch(slots: int, top: int) -> Candidates:
    groups = -(-int(SEEDS_PER_PLACE * top) // 16) * 16
    columns = groups * max(1, min(CHUNK, slots // 32) // groups)
    flags = np.zeros(CHUNK, np.uint8)
    most = max(BATCH + CHUNK, groups) + 1
    return Candidates(
        _aligned_zeros(-(-slots // columns) * columns),
        groups,
        _aligned_zeros(columns),
        flags,
        flags.view(np.uint64),
        np.empty(most, np.int64),
        np.empty(most, np.int64),
    )


def _aligned_zeros(length: int) -> Ints:
    """Zeros that start on a cache line, so that no vector load spans two."""
    zeros = np.zeros(length + 16, np.int32)
    return zeros[-zeros.ctypes.data % 64 // 4 :][:length]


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
        for column in range(columns):
            peaks[column] = max(peaks[column], np.int32(sums[column] & ~row_mask | row))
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


@kernel
def scan(
    scratch: Candidates, norms: Ints, reach: np.int32, floor: np.int32, start: int
) -> tuple[int, int]:
    """Take slots from `start` whose `sum + reach * norm` meets the floor, and clear the sums.

    Returns where to go on, and how many were taken.
    """
    flags, found = scratch.flags, 0
    while start < len(norms) and found < BATCH:
        sums, steps = scratch.sums[start : start + CHUNK], norms[start : start + CHUNK]
        for at in range(len(steps)):
            total, head = sums[at], np.int32(reach * steps[at])
            # On the head alone, a duplicate is behind more than `top` others with that head.
            head = max(head, np.int32(-head)) if total > 0 else head
            passed = np.int32(total + head) >= floor
            flags[at], sums[at] = passed, total if passed else 0
        flags[len(steps) :] = 0
        for first in range(0, len(steps), 8 * WORDS):
            found = _take(scratch, scratch.flag_words[first // 8 :], start + first, found)
        start += CHUNK
    return start, found


@kernel
def _take(scratch: Candidates, words: Ints, first: int, found: int) -> int:
    """Take the slots, from `first` on, whose flags are set in the first WORDS of `words`."""
    one, filled = np.uint64(1), np.uint64(0)
    for word in range(WORDS):
        filled |= np.uint64(words[word] != 0) << np.uint64(word)
    while filled:
        word = int(np.int64(trailing_zeros(filled)))
        passed, filled = words[word], filled & filled - one
        while passed:
            slot = first + 8 * word + int(np.int64(trailing_zeros(passed))) // 8
            scratch.slots[found], scratch.estimates[found] = slot, scratch.sums[slot]
            scratch.sums[slot], passed = 0, passed & passed - one
            found += 1
    return found
