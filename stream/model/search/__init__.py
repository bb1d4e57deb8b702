"""Each user's top-k neighbours by dot product, exactly or with a fixed effort.

An index holds some of the users. A search offers them to each query's row of top-k keys, so
searching several indexes in turn with the same keys gives the lists over all their users.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.search import fast, product, pruning
from stream.model.search.fast import FastIndex, fast_index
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

# Below this many, the exact search is the quicker one.
FAST_USERS = 200_000
LEAST_RECALL, RECALL_SAMPLE = 0.95, 1000
EFFORTS = (1, 2, 4)

type Index = ProductIndex | PruningIndex | FastIndex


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


def fastest(index: Index, top: int, threads: int) -> Index:
    """For the fast search, if some effort finds enough of a sample's lists of `top`. Else `index`.

    A folded index is left as it is, since its exact search is about as quick.
    """
    if not isinstance(index, PruningIndex) or index.folded or len(index.rows) < FAST_USERS:
        return index
    vectors, users = index.group
    rows = np.arange(0, len(users), max(len(users) // RECALL_SAMPLE, 1))

    def pairs(searched: Index) -> Ints:
        keys = np.zeros((len(users), index.depth), np.int64)  # pages not written take no memory
        _offer_all(vectors, searched, rows, keys, threads)
        found = neighbours(keys[rows], users[rows]).users[:, :top]
        return np.asarray((rows[:, None] << 32 | found)[found >= 0])

    expected, ordered = pairs(index), fast_index(index, threads)
    for effort in EFFORTS if len(expected) else ():
        recall = float(np.isin(expected, pairs(ordered._replace(effort=effort))).mean())
        if recall >= LEAST_RECALL:
            return ordered._replace(effort=effort, recall=recall)
    return index


def recall_of(index: Index) -> float:
    return index.recall if isinstance(index, FastIndex) else 1.0


def exact_of(index: Index) -> ProductIndex | PruningIndex:
    return index.exact if isinstance(index, FastIndex) else index


def search(queries: Vectors, index: Index, earlier: Ints | None, threads: int) -> Ints:
    """A row of keys for each query, over this index and those that gave the `earlier` keys."""
    rows = np.arange(len(queries.bounds) - 1)
    shape = len(rows), exact_of(index).depth
    keys = np.zeros(shape, np.int64) if earlier is None else earlier.copy()
    _offer_all(queries, index, rows, keys, threads)
    return keys


def _offer_all(queries: Vectors, index: Index, rows: Ints, keys: Ints, threads: int) -> None:
    if isinstance(index, ProductIndex):
        offer = partial(product.offer_all, queries, index)
    elif isinstance(index, FastIndex):
        rows = locality_order(queries, index.exact, rows, threads)
        offer = partial(fast.offer_all, queries, index)
    else:
        terms = folded(queries) if index.folded else queries
        rows = locality_order(terms, index, rows, threads)
        offer = partial(pruning.offer_all, queries, terms, index)
    size = min(BLOCK_ROWS, len(rows) // threads + 1)
    in_threads(lambda block: offer(rows[block], keys), blocks(len(rows), size), threads)


def neighbours(keys: Ints, users: Ints) -> Neighbours:
    """The lists in the keys that `search` gave for these users."""
    return Neighbours(*ranked(without(keys, users)))
