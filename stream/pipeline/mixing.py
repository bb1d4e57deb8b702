"""Digests of whole messages, made from those of their parts."""

from functools import reduce

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests, digests


def mix(digest: Digests, more: Digests) -> Digests:
    return (digest ^ digest >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) + more


def fold(table: Digests) -> Digests:
    """One digest for each row, which depends on the order of its columns."""
    return reduce(mix, table.T)


def padded_digests(names: pa.Array) -> Digests:
    """The names' digests, then a zero for the padding, -1, to pick."""
    return np.append(digests(names), np.uint64(0))
