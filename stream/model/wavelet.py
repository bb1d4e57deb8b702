"""Haar approximations as matrices: a row of counts times one of them gives the coefficients.

The transform is linear, so PyWavelets is applied once, to the identity, and never to a signal.
"""

from functools import lru_cache

import numpy as np
import pywt
from scipy.sparse import csr_array


def approximation(length: int, level: int) -> csr_array:
    """`A_l`: 2^level coefficients of a signal padded at its old end to a power of two.

    >>> np.array([1, 2, 4]) @ approximation(3, level=1) * np.sqrt(2)
    array([1., 6.])
    """
    return _haar(length, 2 ** _depth(length) - length, _halvings(length, level))


def anchored_approximation(start: int, length: int, level: int) -> csr_array:
    """`B_l`: as `A_l`, with blocks that start at multiples of their width from the epoch.

    >>> np.array([1, 2, 4, 8]) @ anchored_approximation(101, 4, level=1) * np.sqrt(2)
    array([1., 6., 8.])
    """
    halvings = _halvings(length, level)
    return _haar(length, start % 2**halvings, halvings)


def _depth(length: int) -> int:
    return (length - 1).bit_length()


def _halvings(length: int, level: int) -> int:
    return max(_depth(length) - level, 0)


@lru_cache(maxsize=16)
def _haar(length: int, before: int, halvings: int) -> csr_array:
    after = -(before + length) % 2**halvings
    impulses = np.eye(length, before + length + after, before)
    return csr_array(pywt.wavedec(impulses, "haar", level=halvings)[0])
