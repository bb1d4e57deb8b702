"""The exact search for each user's nearest neighbours. docs/model.md explains why it is exact.

For each user:
1. Scatter the rarest features: add their postings into one sum for every other user.
2. Estimate the scores of some users with high sums. The `top`-th best is a floor for the list.
3. With the floor known, pick the head that costs least, and scatter the features outside it.
4. Scan for users whose sum and head can meet the floor, and estimate their scores.
5. Score in float64 those whose estimate meets the floor.
"""

import numpy as np

from stream.model.arrays import Ints
from stream.model.kernels import kernel
from stream.model.search.candidates import Candidates, candidate_scratch, scan, seed
from stream.model.search.estimates import (
    ONE,
    PER_MILLIONTH,
    Query,
    complete,
    query_scratch,
    scatter,
    survey,
)
from stream.model.search.index import HEADS, NORM_STEPS, TAIL, Index
from stream.model.search.scoring import Overlap, hold, offer_scores, overlap_scratch
from stream.model.threads import blocks, in_threads
from stream.model.topk import offer
from stream.model.vectors import Vectors

EXCLUDED = -(2**30)
ESTIMATE_COST = 50  # in postings scattered
ESTIMATES_PER_PLACE = 20  # about what any head but the empty one takes
POSTINGS_PER_PLACE = 50  # enough to find good seeds

# About as many users become candidates as could reach this share of the floor by the head alone.
HEAD_SHARE = 0.8


def exact_keys(vectors: Vectors, index: Index, users: Ints, keys: Ints) -> None:
    buffers = (
        query_scratch(vectors),
        candidate_scratch(len(index.users), index.top),
        overlap_scratch(vectors),
    )
    _search(vectors, index, *buffers, np.zeros(index.top, np.int64), users, keys)


@kernel
def _search(
    vectors: Vectors,
    index: Index,
    query: Query,
    scratch: Candidates,
    pair: Overlap,
    leaders: Ints,
    users: Ints,
    keys: Ints,
) -> None:
    for row in range(len(users)):
        user, best = users[row], keys[row]
        if vectors.bounds[user] == vectors.bounds[user + 1]:
            continue
        # Scores a millionth apart may round to a tie, which the lower one may win.
        margin = survey(vectors, index, query, user) + PER_MILLIONTH
        first = first_head(index, query)
        scatter(vectors, index, query, user, first, HEADS, scratch.sums)
        if index.slots[user] >= 0:
            scratch.sums[index.slots[user]] = EXCLUDED

        leaders[:] = 0
        floor = max(
            _estimate(index, query, scratch, first, seed(scratch), leaders) - margin, _to_beat(best)
        )
        head = cheapest_head(index, query, first, floor / ONE)
        scatter(vectors, index, query, user, head, first, scratch.sums)

        leaders[:] = 0
        reach = np.int32(np.sqrt(query.energy[head]) * index.norms.step[head] * ONE + 1)
        hold(vectors, pair, user, True)
        start = 0
        while start < len(index.users):
            start, found = scan(scratch, index.norms.steps[head], reach, np.int32(floor), start)
            floor = max(floor, _estimate(index, query, scratch, head, found, leaders) - margin)
            _score(vectors, index, scratch, pair, user, found, floor, best)
            floor = max(floor, _to_beat(best))
        hold(vectors, pair, user, False)


@kernel
def _estimate(
    index: Index, query: Query, scratch: Candidates, head: int, found: int, leaders: Ints
) -> int:
    """Complete the candidates' estimates. Returns the lowest of the `top` best so far."""
    if query.energy[head] > 0:
        complete(index, query, scratch.slots[:found], scratch.estimates)
    for at in range(found):
        offer(leaders, scratch.estimates[at])
    return int(leaders[0])


@kernel
def _score(
    vectors: Vectors,
    index: Index,
    scratch: Candidates,
    pair: Overlap,
    user: int,
    found: int,
    floor: int,
    best: Ints,
) -> None:
    """Offer to the list the exact scores of the candidates whose estimates meet the floor."""
    finalists, count = scratch.slots, 0
    for at in range(found):
        if scratch.estimates[at] >= floor:
            finalists[count] = index.users[scratch.slots[at]]
            count += 1
    offer_scores(vectors, pair, user, finalists[:count], best)


@kernel
def _to_beat(best: Ints) -> int:
    """The estimate needed to join a list. Candidates come in user order, so a tie is not enough."""
    return int(best[0] >> 32) * PER_MILLIONTH + PER_MILLIONTH // 2 - 1


def locality_order(vectors: Vectors, index: Index, rows: Ints, threads: int) -> Ints:
    """`rows` with users who are alike side by side, as they read much the same memory."""
    users = rows.astype(np.int64)
    marks = np.zeros(len(users), np.int64)
    in_threads(
        lambda b: _sort_keys(vectors, index, users[b], marks[b]), blocks(len(users), 8192), threads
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
    # Users skipped as duplicates become candidates again, and all may tie and need scoring.
    crowd = min(index.norms.crowds[band], query.work[band])
    return int(query.work[band] + ESTIMATE_COST * crowd)


@kernel
def _sort_keys(vectors: Vectors, index: Index, users: Ints, marks: Ints) -> None:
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
