"""The search's choices. They decide how long it takes, never what it finds."""

import numpy as np

from stream.model.arrays import Ints
from stream.model.estimates import Query
from stream.model.heads import HEADS, NORM_STEPS, TAIL
from stream.model.index import Index
from stream.model.kernels import kernel
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors

ESTIMATE_COST = 50  # in postings scattered
ESTIMATES_PER_PLACE = 20  # about what any head but the empty one takes
POSTINGS_PER_PLACE = 50  # enough to find good seeds

# About as many users become candidates as could reach this share of the floor by the head alone.
HEAD_SHARE = 0.8


def kindred_order(vectors: Vectors, index: Index, rows: Ints, threads: int) -> Ints:
    """`rows` with users who are alike side by side, as they read much the same memory."""
    users = rows.astype(np.int64)
    marks = np.zeros(len(users), np.int64)
    in_threads(
        lambda b: _hallmarks(vectors, index, users[b], marks[b]), blocks(len(users), 8192), threads
    )
    return users[np.argsort(marks)]


@kernel
def first_head(index: Index, query: Query) -> int:
    """The head to leave out while looking for seeds: the largest that leaves enough postings."""
    everything = 0
    for band in range(HEADS):
        everything += _band_cost(index, query, band)
    if everything < ESTIMATE_COST * ESTIMATES_PER_PLACE * index.top:
        return 0
    enough = POSTINGS_PER_PLACE * index.top
    head, work = HEADS - 1, query.work[HEADS]
    while head > 0 and work < enough:
        work += _band_cost(index, query, head)
        if work > 2 * enough + len(index.users) // 4:
            break
        head -= 1
    return head


@kernel
def cheapest_head(index: Index, query: Query, first: int, floor: float) -> int:
    """The head, up to `first`, with the lowest cost of scattering more and estimating the rest."""
    best, lowest, scattering = first, np.inf, 0
    for head in range(first, -1, -1):
        reach = np.sqrt(query.energy[head]) * index.norms.step[head]
        cost = scattering
        if reach * NORM_STEPS > HEAD_SHARE * floor:
            cost += ESTIMATE_COST * index.norms.reaching[head, int(HEAD_SHARE * floor / reach)]
        if cost < lowest:
            best, lowest = head, cost
        scattering += _band_cost(index, query, head)
    return best


@kernel
def _band_cost(index: Index, query: Query, band: int) -> int:
    # Scattering lifts users out of shadow, and a crowd of them may tie and all need scoring.
    crowd = min(index.norms.crowds[band], query.work[band])
    return int(query.work[band] + ESTIMATE_COST * crowd)


@kernel
def _hallmarks(vectors: Vectors, index: Index, users: Ints, marks: Ints) -> None:
    """For each user, a tail feature that is both heavy and widely shared."""
    for row in range(len(users)):
        best, mark = 0.0, 0
        for entry in range(vectors.bounds[users[row]], vectors.bounds[users[row] + 1]):
            feature = vectors.features[entry]
            holders = index.bounds[feature + 1] - index.bounds[feature]
            merit = vectors.weights[entry] ** 4 * holders * (index.ranks[feature] == TAIL)
            if merit > best:
                best, mark = merit, feature
        marks[row] = mark
