"""The search where little can be pruned, as among readers of news: 32 queries at a time.

Each query of a batch has a *lane* of every sum, so one vector instruction adds a posting for all
the queries that have its feature. The slots are taken a tile at a time:
1. Scatter the postings of the batch's features over the tile. The sums are estimates.
2. Scan the tile for estimates above their lane's floor. Those slots become its candidates.
3. When a lane has many candidates, score the likely ones in float64, which raises its floor.

Slots are shuffled, so the first ones are a sample, and the floor is a guess at where it will end.
The few queries whose lists end below their guess are searched for again without guessing.
"""

from typing import NamedTuple

import numpy as np

from stream.model.arrays import Ints, Mask, aligned_zeros
from stream.model.kernels import inlined, kernel, lowest_bit, prefetch
from stream.model.search.folding import folded
from stream.model.search.lanes import LANES, STRIDE, above, add_product, any_above
from stream.model.search.postings import TAIL, holders_of, invert, rank_features
from stream.model.search.scoring import Overlap, hold, offer_scores, overlap_scratch, release
from stream.model.topk import LOW_HALF, least_score, move_best_first, offer
from stream.model.vectors import Group, Vectors

ONE = 2**15  # a score or a posting's weight of 1; a factor of 1 is twice that
# Lighter weights and factors are raised to this, so that no product is rounded down to nothing.
LEAST = 2**8
TILE = 2**12  # slots whose sums stay in the processor's cache; a power of two
UNROLLED = 4  # postings added between two tests for the end of a tile
AHEAD = 64  # postings that are on their way from memory
CANDIDATES_PER_PLACE = 3
DOUBT = 3.0  # standard deviations by which a guess errs on the low side
ORDERED_BY = 5  # of a query's commonest features


class BatchIndex(NamedTuple):
    depth: int  # the length of a row of keys
    group: Group
    folded: bool  # whether the features below are concepts: see `folding.py`
    rows: Ints  # slot -> its row in the group
    slot_bits: int
    ranks: Ints  # feature -> rank
    bounds: Ints  # feature -> its run of `postings`
    postings: Ints


class Terms(NamedTuple):
    """One thread's scratch for the different features of a batch."""

    numbers: Ints  # feature -> its term, counted from 1; zero between batches
    factors: Ints  # terms x lanes: the queries' weights
    cursors: Ints  # term -> the next of its postings to scatter
    ends: Ints


class Lanes(NamedTuple):
    """One thread's scratch for the queries of a batch."""

    sums: Ints  # a tile's slots x lanes; zero between tiles
    floors: Ints  # lane -> estimates up to this are passed over
    margins: Ints  # lane -> the most by which rounding lowers its estimates
    guesses: Ints  # lane -> the key behind its floor
    candidates: Ints  # lanes x places: an estimate, then a slot
    found: Ints  # lane -> how many candidates it has
    room: Ints  # lane -> how many it takes before they are scored
    finalists: Ints


def batch_index(group: Group, rows: Ints, depth: int, fold: bool, threads: int) -> BatchIndex:
    vectors = folded(group.vectors) if fold else group.vectors
    rows = np.random.default_rng(0).permutation(rows)
    holders, bits = holders_of(vectors, rows), max(len(rows).bit_length(), 16)
    inverted = invert(vectors, rows, holders, bits, threads, LEAST / ONE)
    return BatchIndex(depth, group, fold, rows, bits, rank_features(holders), *inverted)


def sort_keys(terms: Vectors, index: BatchIndex, rows: Ints) -> Ints:
    """Queries in the order of these keys share their commonest features with their batch."""
    marks = np.empty(len(rows), np.int64)
    _sort_keys(terms, index.ranks, rows, np.empty(ORDERED_BY, np.int64), marks)
    return marks


@kernel
def _sort_keys(terms: Vectors, ranks: Ints, rows: Ints, commonest: Ints, marks: Ints) -> None:
    for at, row in enumerate(rows):
        commonest[:], marks[at] = 0, 0
        for entry in range(terms.bounds[row], terms.bounds[row + 1]):
            offer(commonest, TAIL - ranks[terms.features[entry]])
        for place in range(len(commonest) - 1, -1, -1):
            marks[at] = marks[at] * (TAIL + 1) + commonest[place]


def offer_all(queries: Vectors, terms: Vectors, index: BatchIndex, rows: Ints, keys: Ints) -> int:
    """Offer the index's users to the keys of these rows. Returns how many pairs were scored.

    `terms` is the queries as the index has its users: folded or not.
    """
    most = min(LANES * terms.longest, len(index.ranks)) + 2
    places = _room(index.depth, terms.longest) + STRIDE
    batch = Terms(
        np.zeros(len(index.ranks), np.int32),
        aligned_zeros(most * LANES, np.uint16).reshape(most, LANES),
        np.zeros(most, np.uint64),
        np.zeros(most, np.uint64),
    )
    lanes = Lanes(
        aligned_zeros(TILE * LANES, np.uint16),
        np.zeros(LANES, np.uint16),
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.int64),
        np.empty((LANES, places), np.int64),
        np.zeros(LANES, np.int64),
        np.zeros(LANES, np.int64),
        np.empty(places, np.int64),
    )
    pair = overlap_scratch(queries, index.group)
    # Keys from other indexes are no sample of this one.
    guessing = keys[rows, -1] == 0
    scored = _search(queries, terms, index, batch, lanes, pair, rows, guessing, keys)
    again = rows[guessing]  # which now marks the guesses that were too high
    keys[again], guessing[:] = 0, False
    return scored + _search(queries, terms, index, batch, lanes, pair, again, guessing, keys)


@kernel
def _search(
    queries: Vectors,
    terms: Vectors,
    index: BatchIndex,
    batch: Terms,
    lanes: Lanes,
    pair: Overlap,
    all_rows: Ints,
    guessing: Mask,
    keys: Ints,
) -> int:
    """Returns how many pairs were scored. `guessing` stays set where the guess was too high."""
    scored = 0
    for start in range(0, len(all_rows), LANES):
        rows = all_rows[start : start + LANES]
        count = _gather(terms, index, batch, rows)
        for lane, row in enumerate(rows):
            length = terms.bounds[row + 1] - terms.bounds[row]
            lanes.margins[lane], lanes.guesses[lane] = length + 1, 0
            lanes.room[lane] = _room(index.depth, length)
            _raise_floor(lanes, lane, keys[row])
        for tile in range(0, len(index.rows), TILE):
            _scatter(index, batch, count, tile, lanes.sums)
            place = 0
            while place < TILE:
                place = _scan(lanes, tile, place)
                seen = (tile + place) / len(index.rows)
                for lane, row in enumerate(rows):
                    if seen >= 1 or _is_full(lanes, lane):
                        wanted = _likely_seen(index.depth, seen if guessing[start + lane] else 1.0)
                        scored += _score(queries, index, lanes, pair, lane, row, wanted, keys[row])
        for lane, row in enumerate(rows):
            guessing[start + lane] = keys[row, 0] >> 32 < lanes.guesses[lane] >> 32
    return scored


@kernel
def _room(depth: int, length: int) -> int:
    """Each round of scoring reads the whole query, so a long one has fewer rounds."""
    return max(CANDIDATES_PER_PLACE * depth, length // 4)


@kernel
def _likely_seen(depth: int, seen: float) -> int:
    """A high estimate of how many of a list's members are among this share of the slots."""
    expected = depth * seen
    return min(int(expected + DOUBT * np.sqrt(expected)) + 3, depth)


@inlined
def _gather(terms: Vectors, index: BatchIndex, batch: Terms, rows: Ints) -> int:
    """Make these rows the batch. Returns how many terms it has."""
    count = 0
    for lane, row in enumerate(rows):
        for entry in range(terms.bounds[row], terms.bounds[row + 1]):
            feature = terms.features[entry]
            if not batch.numbers[feature]:
                count = batch.numbers[feature] = count + 1
                batch.factors[count][:] = 0
                batch.cursors[count] = index.bounds[feature]
                batch.ends[count] = index.bounds[feature + 1]
            factor = max(int(terms.weights[entry] * 2 * ONE) + 1, LEAST)
            batch.factors[batch.numbers[feature], lane] = min(factor, 2 * ONE - 1)
    for row in rows:
        for entry in range(terms.bounds[row], terms.bounds[row + 1]):
            batch.numbers[terms.features[entry]] = 0
    return count


@kernel
def _scatter(index: BatchIndex, batch: Terms, count: int, tile: int, sums: Ints) -> None:
    postings, mask = index.postings, np.uint64((1 << index.slot_bits) - 1)
    place, stop = np.uint64(TILE - 1), np.uint64(tile + TILE)
    one, step, ahead = np.uint64(1), np.uint64(UNROLLED), np.uint64(AHEAD)
    for term in range(1, count + 1):
        prefetch(postings, batch.cursors[min(term + 4, count)])
        at, end = batch.cursors[term], batch.ends[term]
        while at + step <= end and postings[at + step - one] & mask < stop:
            prefetch(postings, at + ahead)
            for offset in range(step):
                posting = postings[at + offset]
                add_product(sums, posting & place, batch.factors, term, np.uint16(posting >> 16))
            at += step
        while at < end and postings[at] & mask < stop:
            posting, at = postings[at], at + one
            add_product(sums, posting & place, batch.factors, term, np.uint16(posting >> 16))
        batch.cursors[term] = at


@kernel
def _scan(lanes: Lanes, tile: int, first: int) -> int:
    """Take candidates and clear sums from a place on, until a lane is full. Returns the next."""
    sums = lanes.sums
    for start in range(first, TILE, STRIDE):
        full = False
        if any_above(sums, start, lanes.floors):
            for place in range(start, start + STRIDE):
                passed = above(sums, place, lanes.floors)
                while passed:
                    lane, passed = lowest_bit(passed), passed & passed - np.uint64(1)
                    estimate = np.int64(sums[place * LANES + lane])
                    lanes.candidates[lane, lanes.found[lane]] = estimate << 32 | tile + place
                    lanes.found[lane] += 1
                    full |= _is_full(lanes, lane)
        for at in range(np.uint64(STRIDE * LANES)):
            sums[np.uint64(start * LANES) + at] = 0
        if full:
            return start + STRIDE
    return TILE


@inlined
def _is_full(lanes: Lanes, lane: int) -> bool:
    return bool(lanes.found[lane] >= lanes.room[lane])


@kernel
def _score(
    queries: Vectors,
    index: BatchIndex,
    lanes: Lanes,
    pair: Overlap,
    lane: int,
    row: int,
    wanted: int,
    best: Ints,
) -> int:
    """Score a lane's best candidates, and then those that still can be among the `wanted` best."""
    candidates, scored = lanes.candidates[lane, : lanes.found[lane]], 0
    leaders = move_best_first(candidates, wanted)
    hold(queries, pair, row)
    for part in (candidates[:leaders], candidates[leaders:]):
        count = 0
        for candidate in part:
            lanes.finalists[count] = candidate & LOW_HALF
            count += candidate >> 32 > lanes.floors[lane]
        for at in range(count):
            lanes.finalists[at] = index.rows[lanes.finalists[at]]
        offer_scores(queries, index.group, pair, row, lanes.finalists[:count], best)
        _raise_floor(lanes, lane, best[-wanted:])
        scored += count
    release(queries, pair, row)
    lanes.found[lane] = 0
    return scored


@inlined
def _raise_floor(lanes: Lanes, lane: int, best: Ints) -> None:
    if best[0] >= lanes.guesses[lane]:
        lanes.guesses[lane] = best[0]
        lanes.floors[lane] = max(int(least_score(best) * ONE) - lanes.margins[lane], 0)
