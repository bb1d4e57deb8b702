"""Choices that change how long the pruning search takes, and never what it finds."""

import numpy as np

from stream.model.arrays import Ints
from stream.model.kernels import inlined, kernel
from stream.model.search.estimates import TILE, Query
from stream.model.search.index import HEADS, NORM_STEPS, PruningIndex
from stream.model.search.postings import TAIL
from stream.model.vectors import Vectors

ESTIMATE_COST = 100  # in postings scattered
SCORE_COST = 400
ESTIMATES_PER_PLACE = 20  # about what any head but the empty one takes
POSTINGS_PER_PLACE = 100  # enough to find good seeds

# About as many users become candidates as could reach this share of the floor by the head alone.
HEAD_SHARE = 0.75


@kernel
def first_head(index: PruningIndex, query: Query) -> int:
    """The head to leave out while looking for seeds: the largest that leaves enough postings."""
    tiles = max(len(index.rows) / TILE, 1)
    everything = 0
    for band in range(HEADS):
        everything += _band_cost(index, query, band, 0.0)
    if everything < ESTIMATE_COST * ESTIMATES_PER_PLACE * index.depth:
        return 0
    enough = POSTINGS_PER_PLACE * index.depth * tiles
    head, work = HEADS - 1, query.work[HEADS]
    while head > 0 and work < enough:
        work += _band_cost(index, query, head, 0.0)
        if work > 2 * enough + len(index.rows) // 4:
            break
        head -= 1
    return head


@kernel
def cheapest_head(index: PruningIndex, query: Query, least: int, most: int, floor: float) -> int:
    """The head between two with the lowest cost of scattering more and estimating the rest."""
    best, lowest, scattering = most, np.inf, 0
    for head in range(most, least - 1, -1):
        cost = scattering
        if query.energy[head] > 0:
            estimates = _how_many(index, query, index.norms.reaching, head, HEAD_SHARE * floor)
            cost += ESTIMATE_COST * max(estimates, ESTIMATES_PER_PLACE * index.depth)
        if cost < lowest:
            best, lowest = head, cost
        scattering += _band_cost(index, query, head, floor)
    return best


@inlined
def _band_cost(index: PruningIndex, query: Query, band: int, floor: float) -> int:
    # Users skipped as duplicates become candidates again, and all may tie and need scoring.
    crowd = min(_how_many(index, query, index.norms.crowds, band, floor), query.work[band])
    return int(query.work[band] + SCORE_COST * crowd)


@inlined
def _how_many(index: PruningIndex, query: Query, users: Ints, head: int, score: float) -> int:
    """Of those counted in a table of `HeadNorms`, how many could reach a score by a head alone."""
    reach = np.sqrt(query.energy[head]) * index.norms.step[head]
    return int(users[head, int(score / reach)]) if reach * NORM_STEPS > score else 0


def sort_keys(queries: Vectors, index: PruningIndex, rows: Ints) -> Ints:
    """Queries in the order of these keys read much the same memory as those beside them."""
    marks = np.zeros(len(rows), np.int64)
    _sort_keys(queries, index.ranks, index.bounds, rows, marks)
    return marks


@kernel
def _sort_keys(queries: Vectors, ranks: Ints, bounds: Ints, rows: Ints, marks: Ints) -> None:
    """For each row, a scattered feature that is heavy and widely shared."""
    for at, row in enumerate(rows):
        best = 0.0
        for entry in range(queries.bounds[row], queries.bounds[row + 1]):
            feature = queries.features[entry]
            holders = bounds[feature + 1] - bounds[feature]
            merit = queries.weights[entry] ** 4 * holders * (ranks[feature] == TAIL)
            if merit > best:
                best, marks[at] = merit, feature
