"""Each user's top-k neighbours by dot product, exactly or with a fixed effort."""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.search.exact import exact_keys, locality_order
from stream.model.search.fast import fast_keys
from stream.model.search.index import Index, build_index
from stream.model.threads import blocks, in_threads
from stream.model.topk import ranked
from stream.model.vectors import Vectors

BLOCK_ROWS = 2048


class Neighbours(NamedTuple):
    """Lists for `rows`, by score and then by user number. Rows come in no particular order."""

    rows: Ints
    users: Ints  # rows x top, padded with -1
    scores: Floats  # rows x top, rounded to six decimals, padded with 0


def nearest(vectors: Vectors, listable: Mask, top: int, threads: int) -> Neighbours:
    """For every user, the `top` other `listable` users with the highest scores above zero."""
    index = build_index(vectors, listable, top, threads)
    rows = locality_order(vectors, index, np.arange(len(listable)), threads)
    return search(vectors, index, rows, threads)


def search(
    vectors: Vectors, index: Index, rows: Ints, threads: int, *, fast: bool = False
) -> Neighbours:
    """As `nearest`, for the users `rows` only. One index serves any number of calls at once.

    It is quickest with rows in `locality_order`. With `fast`, the index must have been through
    `order_postings`.
    """
    shape = (len(rows), index.top)
    found = Neighbours(rows, np.empty(shape, np.int32), np.empty(shape))

    def search_block(block: slice) -> None:
        keys = np.zeros((len(rows[block]), index.top), np.int64)
        (fast_keys if fast else exact_keys)(vectors, index, rows[block], keys)
        found.users[block], found.scores[block] = ranked(keys)

    in_threads(search_block, blocks(len(rows), BLOCK_ROWS), threads)
    return found
