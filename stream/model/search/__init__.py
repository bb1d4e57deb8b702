"""Each user's top-k neighbours by dot product, exactly.

An index holds some of the users. A search offers them to each query's row of top-k keys, so
searching several indexes in turn with the same keys gives the lists over all their users.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.search import product, pruning
from stream.model.search.folding import folded
from stream.model.search.index import PruningIndex, pruning_index
from stream.model.search.planning import locality_order
from stream.model.search.product import ProductIndex, product_index
from stream.model.threads import blocks, in_threads
from stream.model.topk import ranked, without
from stream.model.vectors import Group, Vectors

# Among this few, a plain product costs less than scoring a list's finalists one by one.
PRODUCT_USERS = 10_000
BLOCK_ROWS = 2048

type Index = ProductIndex | PruningIndex


class Neighbours(NamedTuple):
    """Lists by score and then by user number."""

    users: Ints  # rows x top, padded with -1
    scores: Floats  # rows x top, rounded to six decimals, padded with 0


def nearest(vectors: Vectors, listable: Mask, top: int, threads: int) -> Neighbours:
    """For every user, the `top` other `listable` users with the highest scores above zero."""
    everyone = Group(vectors, np.arange(len(listable)))
    index = build_index(everyone, listable, top, threads)
    return neighbours(search(vectors, index, None, threads), everyone.users)


def build_index(group: Group, listable: Mask, top: int, threads: int) -> Index:
    """An index of the group's `listable` rows, for lists of `top`."""
    rows = np.flatnonzero(listable & (np.diff(group.vectors.bounds) > 0))
    # One place more, as users find themselves too.
    if len(rows) <= PRODUCT_USERS:
        return product_index(group, rows, top + 1)
    return pruning_index(group, rows, top + 1, threads)


def search(queries: Vectors, index: Index, earlier: Ints | None, threads: int) -> Ints:
    """A row of keys for each query, over this index and those that gave the `earlier` keys."""
    rows: Ints = np.arange(len(queries.bounds) - 1)
    keys = np.zeros((len(rows), index.depth), np.int64) if earlier is None else earlier.copy()
    if isinstance(index, PruningIndex):
        terms = folded(queries) if index.folded else queries
        rows = locality_order(terms, index, threads)

    def search_block(block: slice) -> None:
        if isinstance(index, PruningIndex):
            pruning.offer_all(queries, terms, index, rows[block], keys)
        else:
            product.offer_all(queries, index, rows[block], keys)

    in_threads(search_block, blocks(len(rows), min(BLOCK_ROWS, len(rows) // threads + 1)), threads)
    return keys


def neighbours(keys: Ints, users: Ints) -> Neighbours:
    """The lists in the keys that `search` gave for these users."""
    return Neighbours(*ranked(without(keys, users)))
