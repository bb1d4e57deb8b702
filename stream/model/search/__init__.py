"""Each user's top-k neighbours by dot product, exactly or with a fixed effort.

An index holds some of the users. A search offers them to each query's row of top-k keys, so
searching several indexes in turn with the same keys gives the lists over all their users.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.search import batches, fast, planning, product, pruning
from stream.model.search.batches import BatchIndex
from stream.model.search.choice import ExactIndex, exact_index
from stream.model.search.fast import FastIndex, fast_index
from stream.model.search.folding import folded
from stream.model.search.identical import digests_of
from stream.model.search.index import PruningIndex, pruning_index
from stream.model.search.product import ProductIndex
from stream.model.threads import blocks, in_threads
from stream.model.topk import ranked, without
from stream.model.vectors import Group, Vectors

BLOCK_ROWS = 2048

# Below this many users, the exact search of that kind is quicker than the fast one.
FAST_USERS = {PruningIndex: 200_000, BatchIndex: 1_000_000}
LEAST_RECALL, RECALL_SAMPLE = 0.95, 1000
EFFORTS = (1, 2, 4)

type Index = ExactIndex | FastIndex


class Neighbours(NamedTuple):
    """Lists by score and then by user number."""

    users: Ints  # rows x top, padded with -1
    scores: Floats  # rows x top, rounded to six decimals, padded with 0


def nearest(vectors: Vectors, listable: Mask, top: int, threads: int) -> Neighbours:
    """For every user, the `top` other `listable` users with the highest scores above zero."""
    everyone = Group(vectors, np.arange(len(listable)))
    index = build_index(everyone, listable, top, threads)
    return neighbours(search(vectors, index, None, threads), everyone.users)


def build_index(group: Group, listable: Mask, top: int, threads: int) -> ExactIndex:
    """An index of the group's `listable` rows, for lists of `top`."""
    rows = np.flatnonzero(listable & (np.diff(group.vectors.bounds) > 0))
    # One place more, as users find themselves too.
    return exact_index(group, rows, top + 1, threads)


def fastest(index: ExactIndex, top: int, threads: int) -> Index:
    """For the fast search, if some effort finds enough of a sample's lists. Else `index`."""
    if isinstance(index, ProductIndex) or len(index.rows) < FAST_USERS[type(index)]:
        return index
    vectors, users = index.group
    rows = np.arange(0, len(users), max(len(users) // RECALL_SAMPLE, 1))

    def pairs(searched: Index) -> Ints:
        keys = np.zeros((len(users), index.depth), np.int64)  # pages not written take no memory
        _offer_all(vectors, searched, rows, keys, threads)
        found = neighbours(keys[rows], users[rows]).users[:, :top]
        return np.asarray((rows[:, None] << 32 | found)[found >= 0])

    expected = pairs(index)
    if isinstance(index, PruningIndex):
        ordered = fast_index(index, threads)
    else:
        heads = pruning_index(index.group, np.sort(index.rows), index.depth, threads)
        ordered = fast_index(heads, threads)
    for effort in EFFORTS if len(expected) else ():
        recall = float(np.isin(expected, pairs(ordered._replace(effort=effort))).mean())
        if recall >= LEAST_RECALL:
            return ordered._replace(effort=effort, recall=recall)
    return index


def recall_of(index: Index) -> float:
    return index.recall if isinstance(index, FastIndex) else 1.0


def exact_of(index: Index) -> ExactIndex:
    return index.exact if isinstance(index, FastIndex) else index


def search(queries: Vectors, index: Index, earlier: Ints | None, threads: int) -> Ints:
    """A row of keys for each query, over this index and those that gave the `earlier` keys."""
    rows = np.arange(len(queries.bounds) - 1)
    shape = len(rows), exact_of(index).depth
    keys = np.zeros(shape, np.int64) if earlier is None else earlier.copy()
    if not len(rows):
        return keys
    if isinstance(index, ProductIndex):
        _offer_all(queries, index, rows, keys, threads)
        return keys
    digests = digests_of(queries, rows, threads)
    _, distinct, same = np.unique(digests, return_index=True, return_inverse=True)
    _offer_all(queries, index, distinct, keys, threads)
    repeated = np.flatnonzero(distinct[same] != rows)
    keys[repeated] = keys[distinct[same[repeated]]]
    return keys


def _offer_all(queries: Vectors, index: Index, rows: Ints, keys: Ints, threads: int) -> None:
    def ordered(sort_keys: Callable[[Ints], Ints]) -> Ints:
        marks = in_threads(lambda block: sort_keys(rows[block]), blocks(len(rows), 8192), threads)
        return rows[np.argsort(np.concatenate(marks))]

    offer: Callable[[Ints, Ints], object]
    match index:
        case ProductIndex():
            offer = partial(product.offer_all, queries, index)
        case BatchIndex():
            terms = folded(queries) if index.folded else queries
            rows = ordered(partial(batches.sort_keys, terms, index))
            offer = partial(batches.offer_all, queries, terms, index)
        case PruningIndex():
            rows = ordered(partial(planning.sort_keys, queries, index))
            offer = partial(pruning.offer_all, queries, index)
        case FastIndex():
            rows = ordered(partial(planning.sort_keys, queries, index.exact))
            offer = partial(fast.offer_all, queries, index)
    size = min(BLOCK_ROWS, len(rows) // threads + 1)
    in_threads(lambda block: offer(rows[block], keys), blocks(len(rows), size), threads)


def neighbours(keys: Ints, users: Ints) -> Neighbours:
    """The lists in the keys that `search` gave for these users."""
    return Neighbours(*ranked(without(keys, users)))
