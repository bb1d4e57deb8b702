"""The search where the commonest features weigh little. docs/model.md explains why it is exact.

The slots are taken a tile at a time. For each query:
1. Scatter its rarest features over the first tile: add their postings into one sum for each slot.
2. Estimate the scores of some users with high sums. The lowest that would make the list is a floor.
3. With the floor known, pick the head that costs least, and scatter the features outside it.
4. Scan the tile for users whose sum and head can meet the floor. Estimate their scores, which
   raises it, and go back to 3 for the next tile.
5. Score in float64 those whose estimates meet the floor.
"""

import numpy as np

from stream.model.arrays import Ints
from stream.model.kernels import inlined, kernel
from stream.model.search.candidates import (
    CHUNK,
    Candidates,
    candidate_scratch,
    scan,
    seed,
)
from stream.model.search.estimates import (
    ONE,
    PER_MILLIONTH,
    TILE,
    Query,
    complete,
    leave_out,
    query_scratch,
    scatter,
    survey,
)
from stream.model.search.index import HEADS, PruningIndex
from stream.model.search.planning import cheapest_head, first_head
from stream.model.search.scoring import Overlap, hold, offer_scores, overlap_scratch, release
from stream.model.topk import least_score, offer
from stream.model.vectors import Vectors


def offer_all(queries: Vectors, index: PruningIndex, rows: Ints, keys: Ints) -> None:
    """Offer the index's users to the keys of these rows."""
    scratch = candidate_scratch(len(index.rows), index.depth)
    buffers = query_scratch(queries), scratch, overlap_scratch(queries, index.group)
    _search(queries, index, *buffers, rows, keys)


@kernel
def _search(
    queries: Vectors,
    index: PruningIndex,
    query: Query,
    scratch: Candidates,
    pair: Overlap,
    rows: Ints,
    keys: Ints,
) -> None:
    for row in rows:
        if queries.bounds[row] < queries.bounds[row + 1]:
            # Scores a millionth apart may round to a tie, which the lower one may win.
            margin = survey(queries, index, query, row) + PER_MILLIONTH
            hold(queries, pair, row)
            _search_one(queries, index, query, scratch, pair, row, margin, keys[row])
            release(queries, pair, row)


@kernel
def _search_one(
    queries: Vectors,
    index: PruningIndex,
    query: Query,
    scratch: Candidates,
    pair: Overlap,
    row: int,
    margin: int,
    best: Ints,
) -> None:
    done = first_head(index, query)
    scatter(index, query, done, HEADS, 0, scratch.sums)
    leave_out(query, done)
    scratch.leaders[:] = 0
    found = seed(scratch)
    floor = _estimate(index, query, scratch, done, 0, found) - margin
    scratch.leaders[:] = 0
    floor = max(floor, _floor(best))

    head, found = 0, 0
    for tile in range(0, len(index.rows), TILE):
        head = cheapest_head(index, query, head, min(done, HEADS - 1), floor / ONE)
        scatter(index, query, head, done, tile, scratch.sums)
        leave_out(query, head)
        reach = np.int32(np.ceil(np.sqrt(query.energy[head]) * index.norms.step[head] * ONE))
        for start in range(tile, min(tile + TILE, len(index.rows)), CHUNK):
            earlier = found
            found = scan(scratch, index.norms.steps[head], reach, np.int32(floor), start, found)
            if found > earlier:
                lowest = _estimate(index, query, scratch, head, earlier, found)
                floor = max(floor, lowest - margin)
            if found >= CHUNK:
                floor = max(floor, _score(queries, index, scratch, pair, row, found, floor, best))
                found = 0
        done = HEADS
    _score(queries, index, scratch, pair, row, found, floor, best)


@kernel
def _floor(best: Ints) -> int:
    return int(least_score(best) * ONE)


@inlined
def _estimate(
    index: PruningIndex, query: Query, scratch: Candidates, head: int, low: int, high: int
) -> int:
    """Complete the estimates of a run of candidates. Returns the lowest of the leaders'."""
    if query.energy[head] > 0:
        complete(index, query, scratch.slots[low:high], scratch.estimates[low:high])
    for at in range(low, high):
        offer(scratch.leaders, scratch.estimates[at])
    return int(scratch.leaders[0])


@kernel
def _score(
    queries: Vectors,
    index: PruningIndex,
    scratch: Candidates,
    pair: Overlap,
    row: int,
    found: int,
    floor: int,
    best: Ints,
) -> int:
    """Offer the exact scores of the candidates whose estimates meet the floor. Returns the next."""
    finalists, count = scratch.slots, 0
    for at in range(found):
        finalists[count] = scratch.slots[at]
        count += scratch.estimates[at] >= floor
    for at in range(count):
        finalists[at] = index.rows[finalists[at]]
    offer_scores(queries, index.group, pair, row, finalists[:count], best)
    return _floor(best)
