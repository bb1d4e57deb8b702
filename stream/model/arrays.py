"""Array types, and operations on runs of neighbouring entries."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def run_bounds(values: Ints) -> Ints:
    """Where each run of equal values starts, then where the last one ends.

    >>> run_bounds(np.array([4, 4, 7, 4]))
    array([0, 2, 3, 4])
    """
    edge = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=edge[1:-1])
    return np.flatnonzero(edge)


def bounds_of(lengths: Ints) -> Ints:
    """The bounds of runs with these lengths, laid end to end."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def run_places(bounds: Ints, runs: Ints) -> Ints:
    """The places of the entries of some runs, in turn.

    >>> run_places(np.array([0, 2, 3, 5]), np.array([2, 0]))
    array([3, 4, 0, 1])
    """
    lengths = bounds[runs + 1] - bounds[runs]
    places = np.repeat(bounds[runs] - bounds_of(lengths)[:-1], lengths)
    places += np.arange(len(places))
    return places


def run_sums(values: Floats, bounds: Ints) -> Floats:
    """The sum of each run, which depends on nothing outside the run. Runs may be empty."""
    sums = np.zeros(len(bounds) - 1)
    filled = bounds[:-1] < bounds[1:]
    sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return sums


def sorting_order(values: Ints) -> Ints:
    """A stable argsort of whole numbers from zero up.

    >>> sorting_order(np.array([7, 4, 7, 0]))
    array([3, 1, 0, 2])
    """
    bits = len(values).bit_length()
    if int(values.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(values, kind="stable")
    # Sorting the values with their places in the low bits is several times as fast.
    packed = np.left_shift(values, bits, dtype=np.int64)
    packed |= np.arange(len(values))
    packed.sort()
    packed &= 2**bits - 1
    return packed


def marked(numbers: Ints, size: int) -> Mask:
    """Which of the numbers below `size` occur."""
    marks = np.zeros(size, np.bool_)
    marks[numbers] = True
    return marks


def renumbering(kept: Mask) -> Ints:
    """The new number of each kept entry, once the others are gone."""
    return np.cumsum(kept, dtype=np.int32) - 1


def compacted(places: Ints, size: int) -> tuple[Mask, Ints]:
    """Which of `size` names occur in `places`, and the places among only those. Padding stays."""
    used = marked(places, size + 1)[:-1]
    return used, np.append(renumbering(used), np.int32(-1))[places]


def aligned_zeros(length: int, kind: type[np.integer[Any]]) -> Ints:
    """Zeros that start on a cache line, so that no vector load spans two."""
    zeros = np.zeros(length + 64, kind)
    return zeros[-zeros.ctypes.data % 64 // zeros.itemsize :][:length]


def grown[T: NDArray[Any]](array: T, length: int, fill: Any = None) -> T:
    """The array with at least that many rows, and with room to spare if it has to be copied.

    New rows hold `fill`. Without one they are zeros, which take no memory until they are written.
    """
    if length <= len(array):
        return array
    larger = np.zeros((2 * length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill is not None:
        larger[len(array) :] = fill
    return cast(T, larger)
