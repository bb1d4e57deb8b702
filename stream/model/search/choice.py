"""Which exact search suits some vectors. All give the same lists."""

import numpy as np

from stream.model.arrays import Ints
from stream.model.search import batches
from stream.model.search.batches import BatchIndex, batch_index
from stream.model.search.folding import folded, worth_folding
from stream.model.search.identical import digests_of, repeats
from stream.model.search.index import PruningIndex, pruning_index
from stream.model.search.lanes import LANES
from stream.model.search.product import ProductIndex, product_index
from stream.model.vectors import Group, Vectors

# Among this few, a plain product costs less than scoring a list's finalists one by one.
PRODUCT_USERS = 10_000
SAMPLE_ENTRIES = 200_000

# Pruning skips about the commonest features that hold this share of the users' squared weights.
SKIPPED_ENERGY = 0.1

# Costs in nanoseconds, fitted to real and synthetic feeds. Only their ratios matter.
PRUNED_POSTING, BATCHED_POSTING = 2.0, 0.3
SLOT_SAVED = 0.15  # what batches gain in scanning one slot
ENTRY_LOST = 60  # what they lose for each place and feature of a query, by scoring more pairs

# Batches lose if a query scores more pairs than these two allow together.
SCORES_PER_PLACE, SLOTS_PER_SCORE = 20, 300

type ExactIndex = ProductIndex | BatchIndex | PruningIndex


def exact_index(group: Group, rows: Ints, depth: int, threads: int) -> ExactIndex:
    if len(rows) <= PRODUCT_USERS:
        return product_index(group, rows, depth)
    # Identical users tie in every list, and only the first of them can win the tie.
    rows = rows[~repeats(digests_of(group.vectors, rows, threads), depth)]
    sample = _sample(group.vectors, rows)
    if _suits_batches(sample, len(rows), depth):
        index = batch_index(group, rows, depth, worth_folding(sample), threads)
        if not _crowded(index):
            return index
    return pruning_index(group, rows, depth, threads)


def _sample(vectors: Vectors, rows: Ints) -> Vectors:
    """Evenly spaced rows, as ids in order often go by age or by kind of user."""
    step = len(vectors.features) // SAMPLE_ENTRIES + 1
    return vectors.take(rows[::step])


def _suits_batches(sample: Vectors, slots: int, depth: int) -> bool:
    holders = np.bincount(sample.features)
    order = np.argsort(-holders, kind="stable")
    energy = np.cumsum(np.bincount(sample.features, sample.weights**2)[order])
    products = (holders * (holders - 1))[order]
    left = products[energy > SKIPPED_ENERGY * energy[-1]].sum()
    users = len(sample.bounds) - 1
    saved = SLOT_SAVED + (PRUNED_POSTING * left - BATCHED_POSTING * products.sum()) / users**2
    return bool(slots * saved > ENTRY_LOST * depth * len(sample.features) / users)


def _crowded(index: BatchIndex) -> bool:
    """Whether a trial meets crowds of users who tie. Batches score them all; pruning skips them."""
    users = len(index.group.users)
    queries = index.group.vectors.take(np.arange(0, users, users // (4 * LANES) + 1))
    rows = np.arange(len(queries.bounds) - 1)
    keys = np.zeros((len(rows), index.depth), np.int64)
    terms = folded(queries) if index.folded else queries
    allowed = SCORES_PER_PLACE * index.depth + len(index.rows) / SLOTS_PER_SCORE
    return batches.offer_all(queries, terms, index, rows, keys) > allowed * len(rows)
