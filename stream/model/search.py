"""The exact search for each user's nearest neighbours. docs/model.md explains why it is exact.

For each user:
1. Scatter the rarest features: add their postings into one sum for every other user.
2. Estimate the scores of some users with high sums. The `top`-th best is a floor for the list.
3. With the floor known, pick the head that costs least, and scatter the features outside it.
4. Scan for users whose sum and head can meet the floor, and estimate their scores.
5. Score in float64 those whose estimate meets the floor.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, Mask
from stream.model.candidates import Candidates, candidate_room, scan, seed
from stream.model.estimates import ONE, PER_MILLIONTH, Query, complete, query_room, scatter, survey
from stream.model.fast import fast_keys
from stream.model.heads import HEADS
from stream.model.index import Index, build_index
from stream.model.kernels import kernel
from stream.model.leaders import offer, ranked
from stream.model.pairs import Overlap, hold, offer_scores, overlap_room
from stream.model.plan import cheapest_head, first_head, kindred_order
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors

BLOCK_ROWS = 2048
EXCLUDED = -(2**30)


class Neighbours(NamedTuple):
    """Lists for `rows`, by score and then by user number. Rows come in no particular order."""

    rows: Ints
    users: Ints  # rows x top, padded with -1
    scores: Floats  # rows x top, rounded to six decimals, padded with 0


def nearest(vectors: Vectors, listable: Mask, top: int, threads: int) -> Neighbours:
    """For every user, the `top` other `listable` users with the highest scores above zero."""
    index = build_index(vectors, listable, top, threads)
    return search(vectors, index, np.arange(len(listable)), threads)


def search(
    vectors: Vectors, index: Index, rows: Ints, threads: int, *, fast: bool = False
) -> Neighbours:
    """As `nearest`, for the users `rows` only. One index serves any number of calls at once.

    With `fast`, the index must have been through `order_postings`.
    """
    rows = kindred_order(vectors, index, rows, threads)
    shape = (len(rows), index.top)
    found = Neighbours(rows, np.empty(shape, np.int32), np.empty(shape))

    def search_block(block: slice) -> None:
        keys = np.zeros((len(rows[block]), index.top), np.int64)
        (fast_keys if fast else _exact_keys)(vectors, index, rows[block], keys)
        found.users[block], found.scores[block] = ranked(keys)

    in_threads(search_block, blocks(len(rows), BLOCK_ROWS), threads)
    return found


def _exact_keys(vectors: Vectors, index: Index, users: Ints, keys: Ints) -> None:
    rooms = query_room(vectors), candidate_room(len(index.users), index.top), overlap_room(vectors)
    _search(vectors, index, *rooms, np.zeros(index.top, np.int64), users, keys)


@kernel
def _search(
    vectors: Vectors,
    index: Index,
    query: Query,
    room: Candidates,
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
        scatter(vectors, index, query, user, first, HEADS, room.sums)
        if index.slots[user] >= 0:
            room.sums[index.slots[user]] = EXCLUDED

        leaders[:] = 0
        floor = max(
            _estimate(index, query, room, first, seed(room), leaders) - margin, _to_beat(best)
        )
        head = cheapest_head(index, query, first, floor / ONE)
        scatter(vectors, index, query, user, head, first, room.sums)

        leaders[:] = 0
        reach = np.int32(np.sqrt(query.energy[head]) * index.norms.step[head] * ONE + 1)
        hold(vectors, pair, user, True)
        start = 0
        while start < len(index.users):
            start, found = scan(room, index.norms.steps[head], reach, np.int32(floor), start)
            floor = max(floor, _estimate(index, query, room, head, found, leaders) - margin)
            _score(vectors, index, room, pair, user, found, floor, best)
            floor = max(floor, _to_beat(best))
        hold(vectors, pair, user, False)


@kernel
def _estimate(
    index: Index, query: Query, room: Candidates, head: int, found: int, leaders: Ints
) -> int:
    """Complete the candidates' estimates. Returns the lowest of the `top` best so far."""
    if query.energy[head] > 0:
        complete(index, query, room.slots[:found], room.estimates)
    for at in range(found):
        offer(leaders, room.estimates[at])
    return int(leaders[0])


@kernel
def _score(
    vectors: Vectors,
    index: Index,
    room: Candidates,
    pair: Overlap,
    user: int,
    found: int,
    floor: int,
    best: Ints,
) -> None:
    """Offer to the list the exact scores of the candidates whose estimates meet the floor."""
    finalists, count = room.slots, 0
    for at in range(found):
        if room.estimates[at] >= floor:
            finalists[count] = index.users[room.slots[at]]
            count += 1
    offer_scores(vectors, pair, user, finalists[:count], best)


@kernel
def _to_beat(best: Ints) -> int:
    """The estimate needed to join a list. Candidates come in user order, so a tie is not enough."""
    return int(best[0] >> 32) * PER_MILLIONTH + PER_MILLIONTH // 2 - 1
