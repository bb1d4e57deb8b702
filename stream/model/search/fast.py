"""The fast search: a fixed effort for each user, and exact scores for those that it finds.

For each user:
1. Read the heaviest postings of each feature, more of them for the features that weigh more.
2. Take the users with the highest sums as candidates, and add all that their heads give.
3. Score the best of those in float64.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Ints
from stream.model.kernels import kernel, prefetch, prefetch_run
from stream.model.search.estimates import (
    LOOKAHEAD,
    Query,
    complete,
    factor,
    leave_out,
    query_scratch,
    rounded_up,
    survey,
)
from stream.model.search.index import HEADS, PruningIndex
from stream.model.search.postings import TAIL
from stream.model.search.scoring import Overlap, hold, offer_scores, overlap_scratch, release
from stream.model.threads import in_threads
from stream.model.topk import LOW_HALF, key_of, move_best_first
from stream.model.vectors import Vectors

# The effort for a user: so much for each place in the list, and for each of the user's features.
POSTINGS_PER_PLACE = 120
POSTINGS_PER_FEATURE = 20
CANDIDATES_PER_PLACE = 16
FINALISTS_PER_PLACE = 1.5


class FastIndex(NamedTuple):
    exact: PruningIndex
    heaviest: Ints  # its postings, with each feature's heaviest first
    effort: int = 1  # times the above
    recall: float = 0  # the part of a sample's exact lists that this effort found


class FastScratch(NamedTuple):
    """One thread's scratch. The postings read for a user are numbered by *turn*."""

    postings: int
    postings_per_feature: int
    candidates: int
    finalists: int
    depths: Ints  # entry -> how many of its feature's postings are read
    sums: Ints  # slot -> what they add, then what the tail's alone add; zero between users
    read: Ints  # turn -> slot
    tails: Ints  # turn -> the tail's part of that slot's sum
    keys: Ints
    slots: Ints  # of the candidates
    estimates: Ints


def fast_index(index: PruningIndex, threads: int) -> FastIndex:
    heaviest = index.postings.copy()
    # Turning the weights round leaves equals in the order in which they win ties.
    turned = np.uint32(LOW_HALF >> index.slot_bits << index.slot_bits)
    cuts = np.unique(np.searchsorted(index.bounds, np.arange(0, index.bounds[-1], 2**17)))

    def order(block: slice) -> None:
        bounds = index.bounds[block.start : block.stop + 1]
        postings = heaviest[bounds[0] : bounds[-1]]
        keys = np.repeat(np.arange(len(bounds) - 1) << 32, np.diff(bounds))
        keys |= postings ^ turned
        keys.sort()
        postings[:] = keys.astype(np.uint32) ^ turned

    in_threads(
        order, list(map(slice, cuts, [*cuts[1:], len(index.bounds) - 1], strict=False)), threads
    )
    return FastIndex(index, heaviest)


def offer_all(queries: Vectors, fast: FastIndex, rows: Ints, keys: Ints) -> None:
    """Offer to the keys of these rows the neighbours that are found."""
    index, places = fast.exact._replace(postings=fast.heaviest), fast.effort * fast.exact.depth
    budget, candidates = POSTINGS_PER_PLACE * places, CANDIDATES_PER_PLACE * places
    turns = min(budget + (POSTINGS_PER_FEATURE + 1) * queries.longest, len(index.postings)) + 1
    tally = FastScratch(
        budget,
        POSTINGS_PER_FEATURE,
        candidates,
        int(FINALISTS_PER_PLACE * places),
        np.empty(queries.longest, np.int64),
        np.zeros(len(index.rows), np.int64),
        np.empty(turns, np.uint32),
        np.empty(turns, np.uint32),
        np.empty(turns, np.int64),
        np.empty(candidates, np.int64),
        np.empty(candidates, np.int64),
    )
    pair = overlap_scratch(queries, index.group)
    _search(queries, index, query_scratch(queries), tally, pair, rows, keys)


@kernel
def _search(
    vectors: Vectors,
    index: PruningIndex,
    query: Query,
    tally: FastScratch,
    pair: Overlap,
    rows: Ints,
    keys: Ints,
) -> None:
    for row in rows:
        survey(vectors, index, query, row)
        leave_out(query, HEADS - 1)
        _allot(vectors, index, tally, row)
        found = _candidates(tally, _read(vectors, index, tally, row))
        complete(index, query, tally.slots[:found], tally.estimates)
        for at in range(found):
            tally.keys[at] = key_of(tally.estimates[at], tally.slots[at])
        found = move_best_first(tally.keys[:found], tally.finalists)
        for at in range(found):
            tally.slots[at] = index.rows[LOW_HALF - (tally.keys[at] & LOW_HALF)]
        hold(vectors, pair, row)
        offer_scores(vectors, index.group, pair, row, tally.slots[:found], keys[row])
        release(vectors, pair, row)


@kernel
def _allot(vectors: Vectors, index: PruningIndex, tally: FastScratch, user: int) -> None:
    """Share the budget out by weight. What short postings leave goes to the others."""
    features = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    weights = vectors.weights[vectors.bounds[user] : vectors.bounds[user + 1]]
    depths, rate = tally.depths, 0.0
    for entry in range(len(features)):
        depths[entry] = index.bounds[features[entry] + 1] - index.bounds[features[entry]]
        prefetch(index.postings, index.bounds[features[entry]])
    for _ in range(4):
        left, claims = tally.postings + tally.postings_per_feature * len(features), 0.0
        for entry in range(len(features)):
            claim = _claim(weights[entry])
            whole = depths[entry] <= rate * claim
            left -= depths[entry] * whole
            claims += claim * (not whole)
        if claims > 0:
            rate = left / claims
    for entry in range(len(features)):
        depths[entry] = int(min(depths[entry], rate * _claim(weights[entry]) + 1))


@kernel
def _read(vectors: Vectors, index: PruningIndex, tally: FastScratch, user: int) -> int:
    """Add the allotted postings to the sums. Returns how many there were."""
    features = vectors.features[vectors.bounds[user] : vectors.bounds[user + 1]]
    slot_mask, count = np.uint32((1 << index.slot_bits) - 1), 0
    for entry in range(len(features)):
        if entry + LOOKAHEAD < len(features):
            ahead = index.bounds[features[entry + LOOKAHEAD]]
            prefetch_run(index.postings, ahead, ahead + tally.depths[entry + LOOKAHEAD])
        low, depth = index.bounds[features[entry]], tally.depths[entry]
        postings, read = index.postings[low : low + depth], tally.read[count : count + depth]
        weight = factor(vectors.weights[vectors.bounds[user] + entry])
        halves = 2**32 + (index.ranks[features[entry]] == TAIL)
        for at in range(len(postings)):
            slot = read[at] = postings[at] & slot_mask
            tally.sums[slot] += rounded_up(weight * (postings[at] ^ slot)) * halves
        count += depth
    return count


@kernel
def _candidates(tally: FastScratch, count: int) -> int:
    """Take the slots with the highest sums, and clear the sums. Returns how many."""
    distinct = np.uint64(0)
    for turn in range(count):
        total = tally.sums[tally.read[turn]]
        tally.sums[tally.read[turn]] = 0
        tally.tails[turn] = total & LOW_HALF
        tally.keys[distinct] = key_of(total >> 32, turn)
        distinct += np.uint64(total > 0)
    found = move_best_first(tally.keys[:distinct], tally.candidates)
    for at in range(found):
        turn = LOW_HALF - (tally.keys[at] & LOW_HALF)
        tally.slots[at], tally.estimates[at] = tally.read[turn], tally.tails[turn]
    return found


@kernel
def _claim(weight: float) -> float:
    """Neighbours owe most to a user's heaviest features. The power was chosen by recall."""
    return (weight * weight) ** 2
