"""The ranker: reads go in, in any amounts, and rankings come out. Users and items are numbers."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.model.arrays import Floats, Ints, Mask, grown, marked, run_bounds, sorting_order
from stream.model.recommend import candidates, concepts, reads, scoring
from stream.model.recommend.candidates import HOT, Query, Scratch
from stream.model.recommend.concepts import MENTION, SLOTS, Concepts
from stream.model.recommend.features import tabulate
from stream.model.recommend.fitting import PRIOR, Example
from stream.model.recommend.reads import CLOCK, ITEM, LINK, NEVER, READ, RING, SIGNALS, Reads
from stream.model.recommend.scoring import SHARER_DEPTH, Picks, new_table
from stream.model.threads import blocks, in_threads
from stream.model.topk import LOW_HALF

FIT_CLICKS = 6000
# Weights are fitted on the newest reads, and only so many are linked as fill the ring before them.
_FITTED_READS, _LINKED_READS = 250_000, 600_000
_POOL = 512
_BLOCK_USERS = 8192

_NO_NUMBERS: Ints = np.zeros(0, np.int64)
_NO_MASK: Mask = np.zeros(0, np.bool_)
_NO_ITEM = np.array((NEVER, NEVER, NEVER, 0, False, False), ITEM)
NOBODY = np.zeros((1, 0), np.int32), np.zeros((1, 0))


class Rows(NamedTuple):
    """Reads, as columns."""

    user: Ints
    item: Ints
    time: Ints  # Unix seconds
    count: Floats  # type: ignore[assignment]
    counted: Mask  # false for a hidden user

    def take(self, places: Ints) -> Rows:
        user, item, time, count, counted = self
        return Rows(user[places], item[places], time[places], count[places], counted[places])


class Limits(NamedTuple):
    """What one request may be offered. Times are Unix seconds."""

    top: int
    fresh_since: int  # an item was read or published since then
    until: int  # an unread item was published by then
    born_since: int = NEVER
    allowed: Mask = _NO_MASK  # by item; if empty, all are
    excluded: Ints = _NO_NUMBERS


class Ranker:
    """Not safe for threads. Call `reserve` before using a higher number."""

    def __init__(self) -> None:
        self.weights: Floats = PRIOR
        self.sharer_depth = SHARER_DEPTH  # bears on no score
        self.size = self._mentions = 0
        self.reads = Reads(
            np.zeros(0, READ),
            np.zeros(0, np.int32),
            np.zeros(0, ITEM),
            np.zeros((0, SIGNALS)),
            np.zeros(RING, LINK),
            np.zeros(1, CLOCK),
        )
        self.reads.clock["growth"] = 1
        none = np.zeros(0, np.int32)
        self.concepts = Concepts(_NO_NUMBERS, none, none, _NO_NUMBERS, np.zeros(0, MENTION), none)
        self._scratch, self._table = Scratch.for_items(0), new_table()
        self._pool: Ints | None = None  # the keys of the hottest items, made on first use

    def __getstate__(self) -> dict[str, Any]:
        """Without the spare rows of reads and mentions, which take no memory until copied."""
        concepts = self.concepts._replace(mentions=self.concepts.mentions[: self._mentions])
        return vars(self) | {"reads": self.reads._replace(rows=self.rows), "concepts": concepts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray hands arrays over read-only, and the kernels take writable ones.
        vars(self).update(deepcopy(state))

    @property
    def now(self) -> int:
        return int(self.reads.clock["now"][0])

    @property
    def rows(self) -> NDArray[Any]:
        return self.reads.rows[: self.size]

    @property
    def items(self) -> NDArray[Any]:
        return self.reads.items[: self.reads.clock["items"][0]]

    def reserve(self, users: int, items: int) -> None:
        old = self.reads
        old.clock["items"] = items
        if users > len(old.newest) or items > len(old.items):
            self.reads = old._replace(
                newest=grown(old.newest, users, -1),
                items=grown(old.items, items, _NO_ITEM),
                signals=grown(old.signals, items),
            )
            self.concepts = self.concepts._replace(newest=grown(self.concepts.newest, users, -1))
            self._scratch = self._scratch._replace(rows=grown(self._scratch.rows, items))

    def load(self, rows: Rows) -> None:
        """Take in the first reads: one row for each user, item and interval, in that order."""
        for _ in self._replay(rows, 0):
            pass

    def load_examples(self, rows: Rows, top: int, max_age: int, interval: int) -> list[Example]:
        """As `load`. Evenly spaced clicks are first looked for among their user's candidates."""
        examples, mentions, newest = [], self.concepts.mentions, self.concepts.newest
        for row in self._replay(rows, FIT_CLICKS):
            time, user, item = self.reads.rows[row].item()[:3]
            # All mentions are in already, and those that came with the click would give it away.
            last = newest[user]
            newest[user] = concepts.last_mention_before(mentions, last, time // interval)
            if example := self.example(user, item, Limits(top, time - max_age, time), *NOBODY):
                examples.append(example)
            newest[user] = last
        return examples

    def add(self, rows: Rows, interval: int) -> Ints:
        """Take in more reads, oldest first. Returns when each was read before, or NEVER."""
        first, earlier = self.size, np.empty(len(rows.user), np.int64)
        self._append(rows)
        reads.enter_or_merge(self.reads, first, interval, earlier)
        self._update_pool(rows.item)
        return earlier

    def add_mentions(self, user: Ints, slot: Ints, interval: Ints) -> None:
        """Take in concepts that users mentioned. Each counts once in an interval."""
        if not len(user):
            return
        start = interval.min()
        keys = np.unique(((interval - start) << 31 | user) * SLOTS + slot)
        interval, user, slot = keys // SLOTS >> 31, keys // SLOTS & 2**31 - 1, keys % SLOTS
        first, self._mentions = self._mentions, self._mentions + len(user)
        mentions = grown(self.concepts.mentions, self._mentions)
        new = mentions[first : self._mentions]
        new["slot"], new["interval"] = slot, start + interval
        self.concepts = self.concepts._replace(mentions=mentions)
        concepts.chain_mentions(self.concepts, first, user.astype(np.int64))

    def discount(self, gone: Mask) -> Mask:
        """Make some of the rows count for nothing. Returns which items that changed."""
        changed = marked(self.rows["item"][gone], len(self.items))
        self.rows["surprise"][gone] = 0
        reads.recount(self.reads, self.size, changed)
        self._pool = None
        return changed

    def forget(self, user: int, through: int, interval: int) -> None:
        """Cut a user's history off at the end of the interval `through`."""
        self.reads.newest[user] = _cut(
            self.reads.rows, "time", self.reads.newest[user], (through + 1) * interval
        )
        self.concepts.newest[user] = _cut(
            self.concepts.mentions, "interval", self.concepts.newest[user], through + 1
        )

    def with_concepts(self, bounds: Ints, slots: Ints, published: Ints) -> Concepts:
        """For `describe`, from each item's run of concept slots and its time. It only reads."""
        described = np.flatnonzero(np.diff(bounds))
        order = described[np.argsort(published[described], kind="stable")]
        return self.concepts._replace(
            bounds=bounds,
            slots=slots,
            by_publication=order.astype(np.int32),
            published=published[order],
        )

    def describe(self, concepts: Concepts, items: Ints, published: Ints, catalogued: Mask) -> None:
        """Take a new catalogue: all concepts, and what has changed of some items."""
        self.concepts = concepts
        self.items["published"][items], self.items["catalogued"][items] = published, catalogued
        self._update_pool(items)

    def rank(
        self, user: int, limits: Limits, neighbours: Ints, similarities: Floats, named: int = 0
    ) -> Picks:
        """One row of picks for a user, or with -1 for a stranger."""
        users, top = np.array([user]), limits.top
        # Filters, or a user who has read them all, can leave too few of the hottest items.
        for pool in (self._hottest, self._all):
            picks, query = Picks.empty(1, top, named), Query(*limits, pool(limits))
            self._pick(query, users, neighbours, similarities, self._scratch, self._table, picks)
            if len(query.pool) < _POOL or self._scratch.counters[2] >= max(HOT, top):
                break
        return picks

    def rank_all(
        self,
        users: Ints,
        limits: Limits,
        neighbours: Ints,
        similarities: Floats,
        named: int,
        threads: int,
    ) -> Picks:
        """Picks for many users, of whom `neighbours` has a row each."""
        picks = Picks.empty(len(neighbours), limits.top, named)
        query = Query(*limits, self._all(limits))
        # Users with the same last item follow the same links, which then stay in the cache.
        last = np.append(self.reads.newest, -1)[users]
        last[last >= 0] = self.rows["item"][last[last >= 0]]
        order = sorting_order(last + 1)

        def pick_block(block: slice) -> None:
            rows, scratch = order[block], Scratch.for_items(len(self.items))
            own = Picks.empty(len(rows), limits.top, named)
            near = np.asarray(neighbours[rows], np.int32), np.array(similarities[rows], np.float64)
            self._pick(query, users[rows], *near, scratch, new_table(), own)
            for whole, part in zip(picks, own, strict=True):
                whole[rows] = part

        in_threads(pick_block, blocks(len(neighbours), _BLOCK_USERS), threads)
        return picks

    def example(
        self, user: int, item: int, limits: Limits, neighbours: Ints, similarities: Floats
    ) -> Example | None:
        """What a click would teach, or None if its item is no candidate."""
        query, scratch, table = Query(*limits, self._hottest(limits)), self._scratch, self._table
        segment, size = tabulate(
            self.reads,
            self.concepts,
            query,
            user,
            neighbours[0],
            similarities[0],
            scratch,
            table[:-1],
        )
        places = np.flatnonzero(scratch.items[scratch.candidates[:size]] == item)
        return Example(segment, table[:-1, :size].copy(), places[0]) if len(places) else None

    def read_together(self, item: int) -> tuple[Ints, Floats]:
        """The items that an item's readers also read, each with its sum of surprise."""
        query, scratch = Query(*Limits(0, 0, 0), _NO_NUMBERS), self._scratch
        candidates.begin(self.reads, query, -1, scratch)
        candidates.follow_links(self.reads, np.array([item], np.int32), scratch)
        used = slice(1, scratch.counters[1])
        return scratch.items[used].copy(), scratch.evidence[used, : candidates.RECENT].sum(axis=1)

    def offerable(self, limits: Limits, items: Ints) -> Mask:
        marks, query = np.empty(len(items), np.bool_), Query(*limits, _NO_NUMBERS)
        candidates.mark_offerable(self.reads, query, items.astype(np.int64), marks)
        return marks

    def _replay(self, rows: Rows, stops: int) -> Iterator[int]:
        """Enter rows in the order of time, and yield some when all earlier seconds are entered."""
        # Each user's reads lie together, as a request walks through several users' histories.
        start = rows.time.min(initial=2**62)
        in_time = sorting_order(rows.time - start).astype(np.int32)
        by_user = sorting_order(rows.user[in_time]).astype(np.int32)
        self._append(rows, in_time[by_user])
        order = np.empty(self.size, np.int64)
        order[by_user] = np.arange(self.size, dtype=np.int32)
        del by_user

        clicks = np.flatnonzero((rows.counted & (rows.count > 0))[in_time])
        done = int(clicks[-_LINKED_READS]) if len(clicks) > _LINKED_READS else 0
        reads.enter(self.reads, order[:done], False)
        # The oldest clicks would teach what to do with no history.
        clicks = clicks[max(len(clicks) - _FITTED_READS, len(clicks) // 4) :]
        sample = clicks[:: len(clicks) // stops + 1].tolist() if stops else []
        times = rows.time[in_time] if stops else _NO_NUMBERS
        for click in sample:
            end = max(int(times.searchsorted(times[click])), done)
            reads.enter(self.reads, order[done:end], True)
            self._update_pool(self.reads.rows["item"][order[done:end]])
            done = end
            yield order[click]
        reads.enter(self.reads, order[done:], True)
        self._pool = None

    def _append(self, rows: Rows, order: Ints | slice = slice(None)) -> None:
        first, self.size = self.size, self.size + len(rows.user)
        if self.size > len(self.reads.rows):
            self.reads = self.reads._replace(rows=grown(self.reads.rows, self.size))
        new = self.reads.rows[first : self.size]
        for name in ("user", "item", "time", "count"):
            new[name] = getattr(rows, name)[order]
        new["surprise"] = (rows.counted & (rows.count > 0))[order]

    def _pick(self, query: Query, *arguments: Any) -> None:
        scoring.pick(self.reads, self.concepts, query, self.weights, self.sharer_depth, *arguments)

    def _hottest(self, limits: Limits) -> Ints:
        if self._pool is None:
            self._pool = self._keys(np.arange(len(self.items)))[-_POOL:]
        return self._pool

    def _update_pool(self, read: Ints) -> None:
        """Look for new members only among the items just read, at a cost that does not grow."""
        if self._pool is not None:
            pooled = LOW_HALF - (self._pool & LOW_HALF)
            self._pool = self._keys(np.concatenate([pooled, read]))[-_POOL:]

    def _all(self, limits: Limits) -> Ints:
        items = (
            np.flatnonzero(limits.allowed) if len(limits.allowed) else np.arange(len(self.items))
        )
        return self._keys(items[self.offerable(limits, items)])

    def _keys(self, items: Ints) -> Ints:
        keys = np.empty(len(items), np.int64)
        candidates.heat_keys(self.reads, items, keys)
        keys.sort()
        return keys[run_bounds(keys)[:-1]]


def _cut(chain: NDArray[Any], field: str, newest: int, least: int) -> int:
    """Take the rows with less than `least` in a field out of a chain. Returns its new head."""
    kept = []
    while newest >= 0:
        if chain[field][newest] >= least:
            kept.append(newest)
        newest = chain["previous"][newest]
    chain["previous"][kept] = [*kept[1:], -1][: len(kept)]
    return int(kept[0]) if kept else -1
