"""Finding the few slots that pass a test.

A loop that writes one flag for each slot compiles to vector instructions. One that branches or
appends does not.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Ints
from stream.model.kernels import inlined, lowest_bit

WORDS = 64  # of flags, tested at once for any that is set


class Flags(NamedTuple):
    marks: Ints  # one byte each, 0 or 1
    words: Ints  # the same memory, eight flags at a time


def flag_scratch(length: int) -> Flags:
    marks = np.zeros(length + -length % (8 * WORDS), np.uint8)
    return Flags(marks, marks.view(np.uint64))


@inlined
def flagged(flags: Flags, length: int, places: Ints) -> int:
    """Write the places of those among the first flags that are set. Returns how many."""
    flags.marks[length : length + -length % (8 * WORDS)] = 0
    one, found = np.uint64(1), np.uint64(0)
    for first in range(0, length, 8 * WORDS):
        words, filled = flags.words[first // 8 :], np.uint64(0)
        for word in range(WORDS):
            filled |= np.uint64(words[word] != 0) << np.uint64(word)
        while filled:
            word = lowest_bit(filled)
            passed, filled = words[word], filled & filled - one
            while passed:
                places[found] = first + 8 * word + (lowest_bit(passed) >> 3)
                passed, found = passed & passed - one, found + one
    return int(np.int64(found))
