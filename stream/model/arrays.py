"""Array types, and operations on runs of neighbouring entries."""

from typing import Any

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


def run_sums(values: Floats, bounds: Ints) -> Floats:
    """The sum of each run, which depends on nothing outside the run. Runs may be empty."""
    sums = np.zeros(len(bounds) - 1)
    filled = bounds[:-1] < bounds[1:]
    sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return sums
