"""Counts, erasures and the catalogue, numbered and fed to the ranker."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stream.events.digests import digests, item_digest
from stream.events.limits import MENTION_PREFIX, TITLE_PREFIX
from stream.model.arrays import Floats, Ints, Mask, grown, run_bounds, sorting_order
from stream.model.recommend.fitting import fit
from stream.model.recommend.ranker import Limits, Ranker, Rows
from stream.model.recommend.reads import NEVER
from stream.model.threads import blocks
from stream.pipeline.catalogue import NO_CATALOGUE, hiding_withdrawn
from stream.pipeline.counts import of_kind, rows_where, rows_within
from stream.pipeline.erasure import Erasures, as_written, hidden_items
from stream.pipeline.labels import is_label
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.recommend.item_index import ItemIndex, slots_of
from stream.pipeline.recommend.titles import Titles
from stream.pipeline.trending import TRENDING_INTERVALS, distinct_users
from stream.pipeline.vocabulary import number_arrays, number_names
from stream.timeline.window import Window
from stream.timeline.witnesses import MAX_GAP_INTERVALS

# A read this much older than the newest is out of order, which blurs what "the last links" means.
_LATE_SECONDS = 600
_ITEMS_AT_ONCE = 2000
_NO_INDEX, _NO_LOCK = ItemIndex(NO_CATALOGUE), nullcontext()


def rows_to_rank(counts: pa.Table, config: RecommendConfig, catalogue: pa.Table) -> pa.Table:
    """Items and their titles; and, if items have concepts to match them, all other concepts."""
    if _has_concepts(catalogue) and config.kind == "item":
        return counts
    return rows_where(counts, lambda names: of_kind(names, config.kind) | _is_title(names))


class RankerState:
    """Not safe for threads. Nothing expires here: when the window moves, make another."""

    def __init__(
        self,
        counts: pa.Table,
        window: Window,
        config: RecommendConfig,
        erasures: Erasures,
        catalogue: pa.Table | ItemIndex = NO_CATALOGUE,
        weights: Floats | None = None,
        *,
        fitted: bool = False,
    ) -> None:
        """The same bit for bit for any order of `counts`. With `fitted`, they give the weights."""
        self.window, self.config, self.ranker = window, config, Ranker()
        # Whether a new state from the same counts would rank better.
        self.stale = False
        self.clock: Callable[[], float] = time.time
        self.items: list[str] = []
        self.item_numbers: dict[str, int] = {}
        self.user_numbers: dict[int, int] = {}  # by digest, as erasures know them
        self._given, self._erasures = erasures, erasures
        self._titles, self._late = Titles(), 0
        # By user: whether hidden, and the last interval forgotten. By item: its recent readers.
        self._hidden, self._erased = np.zeros(0, np.bool_), np.zeros(0, np.int64)
        self.readers = np.zeros(0, np.int64)
        # By item: its digest, and whether it is a mention, which erasing a user can hide.
        self._digests, self._mentions = np.zeros(0, np.uint64), np.zeros(0, np.bool_)
        # The item of each of the catalogue's rows, and each item's row or -1.
        self.listed: Ints = np.zeros(0, np.int64)
        self.index, self._rows = _NO_INDEX, self.listed

        index = catalogue if isinstance(catalogue, ItemIndex) else ItemIndex(catalogue)
        counts = self._within(rows_to_rank(counts, config, index.table))
        (users, user), (concepts, concept) = map(number_names, (counts["user"], counts["concept"]))
        pa.default_memory_pool().release_unused()  # NumPy, which comes next, cannot reuse it
        read = as_written(concepts.filter(of_kind(concepts, config.kind) & ~is_label(concepts)))
        # Ties go to the lower number, so these are in code point order.
        listed = [index.items] if config.kind == "item" else []
        self._number_items(number_arrays([read, *listed])[0])
        self.set_catalogue(index)
        rows = self._sort_out(counts, users, user, concepts, concept)
        del user, concept  # `serve` makes one state while it holds another, so memory is tight
        rows = _merged(rows, window.seconds)

        if fitted:
            max_age = config.max_age * window.seconds
            weights = fit(self.ranker.load_examples(rows, config.top, max_age, window.seconds))
        else:
            self.ranker.load(rows)
        if weights is not None:
            self.set_weights(weights)
        del rows
        self._count_readers(np.ones(len(self.items), np.bool_))
        self.stale = False

    def set_weights(self, weights: Floats) -> None:
        self.ranker.weights = np.array(weights, np.float64).reshape(self.ranker.weights.shape)

    def add(self, counts: pa.Table) -> None:
        """Take in more counts, in any order."""
        if not len(counts := self._within(counts)):
            return
        rows = self.numbered(counts)
        rows = rows.take(np.argsort(rows.time, kind="stable"))
        self._late += int(rows.time.searchsorted(self.ranker.now - _LATE_SECONDS))
        self.stale |= self._late > self.ranker.size / 100
        earlier, since = self.ranker.add(rows, self.window.seconds), self._recent_since
        new = rows.counted & (rows.count > 0) & (rows.time >= since) & (earlier < since)
        np.add.at(self.readers, rows.item[new], 1)

    def numbered(self, counts: pa.Table) -> Rows:
        """The reads among some counts, for the ranker. Titles and other concepts are taken in."""
        # A few rows may come with large dictionaries.
        users, concepts = (
            counts[name].cast(pa.string()).combine_chunks().dictionary_encode()
            for name in ("user", "concept")
        )
        user, concept = users.indices.to_numpy(), concepts.indices.to_numpy()
        return self._sort_out(counts, users.dictionary, user, concepts.dictionary, concept)

    def set_erasures(self, erasures: Erasures) -> None:
        before, self._given = self._erasures, erasures
        self._erasures = hiding_withdrawn(erasures, self.index.table)
        if self._erasures == before:
            return
        toggled = np.fromiter(before.hidden ^ self._erasures.hidden, np.uint64)
        touched = np.isin(self._digests, toggled) | self._mentions
        self._hide_items(np.flatnonzero(touched[: len(self.items)]))
        users, changed, seconds = self.user_numbers, False, self.window.seconds
        for digest in (before.hidden ^ self._erasures.hidden) & users.keys():
            self._hidden[users[digest]] = hidden = digest in self._erasures.hidden
            # A shown user's reads count again only in a new state.
            changed, self.stale = changed | hidden, self.stale | (not hidden)
        for digest, through in erasures.forgotten.items() - before.forgotten.items():
            if digest in users:
                self._erased[users[digest]], changed = through, True
                self.ranker.forget(users[digest], through, seconds)
        if changed:
            reads, titles = self.ranker.rows, self._titles.rows
            self._titles.take_back(self._uncounted(titles["user"], titles["interval"]))
            gone = (self._hidden | (self._erased >= 0))[reads["user"]] & (reads["surprise"] > 0)
            gone[gone] = self._uncounted(reads["user"][gone], reads["time"][gone] // seconds)
            self._count_readers(self.ranker.discount(gone))

    def set_catalogue(self, index: ItemIndex, lock: AbstractContextManager[Any] = _NO_LOCK) -> None:
        """Other threads may read the state under `lock`, which is held only for what has changed.

        A catalogue describes items, so it has nothing to say where another kind is recommended.
        """
        index = index if self.config.kind == "item" else _NO_INDEX
        numbers = np.append(self.listed, -1)[index.rows_in(self.index)]
        unlisted = np.flatnonzero(numbers < 0)
        for block in blocks(len(unlisted), _ITEMS_AT_ONCE):
            with lock:
                numbers[unlisted[block]] = self._number_items(index.items.take(unlisted[block]))

        rows, known = np.full(len(self.items), -1), self.ranker.items
        rows[numbers] = np.arange(len(numbers))
        published = np.append(index.published, NEVER)[rows]
        catalogued = np.append(~index.table["extracted"].to_numpy(), False)[rows]
        changed = np.flatnonzero(
            (published != known["published"]) | (catalogued != known["catalogued"])
        )
        concepts = self.ranker.with_concepts(*index.concept_slots(rows), published)
        with lock:
            # Without concepts to match, users' own mentions have not been kept.
            self.stale |= index.has_concepts and not self.index.has_concepts
            self.index, self.listed, self._rows = index, numbers, rows
            self.ranker.describe(concepts, changed, published[changed], catalogued[changed])
            self.set_erasures(self._given)

    def limits(self, top: int, now: float) -> Limits:
        window = self.window
        # A story under embargo is not offered, though its interval has begun.
        until = min(window.end * window.seconds, int(now))
        return Limits(top, (window.end - self.config.max_age) * window.seconds, until)

    def row_of(self, item: int) -> int:
        """In the catalogue, or -1."""
        return self._rows.item(item) if item < len(self._rows) else -1

    @property
    def has_titles(self) -> bool:
        return bool(len(self.listed) or len(self._titles.rows))

    def title_of(self, item: int) -> str | None:
        row = self.row_of(item)
        listed: str | None = self.index.titles[row].as_py() if row >= 0 else None
        return listed or self._titles.of(self.items[item])

    @property
    def _recent_since(self) -> int:
        return (self.window.end - TRENDING_INTERVALS) * self.window.seconds

    def _within(self, counts: pa.Table) -> pa.Table:
        # The newest events are ahead of the watermark, so they may be past the window's end.
        end, length = (n + MAX_GAP_INTERVALS for n in (self.window.end, self.window.length))
        return rows_within(counts, replace(self.window, end=end, length=length), refusals=True)

    def _sort_out(
        self, counts: pa.Table, users: pa.Array, user: Ints, concepts: pa.Array, concept: Ints
    ) -> Rows:
        """Take in the rows of titles and of other concepts, and return those of items."""
        user = self._number_users(users).astype(np.int32)[user]
        interval, count = (
            _joined(counts["interval"], np.uint32),
            _joined(counts["count"], np.float32),
        )
        kept, label = self._erased[user] < interval, is_label(concepts)

        def rows_of(wanted: Mask, numbers: Ints | list[int]) -> tuple[Mask, Ints]:
            rows, numbered = wanted[concept] & kept, np.zeros(len(concepts), np.int32)
            numbered[wanted] = numbers
            return rows, numbered[concept[rows]]

        if (titled := _is_title(concepts)).any():
            rows, text = rows_of(
                titled, [*map(self._titles.number, concepts.filter(titled).to_pylist())]
            )
            shown = count[rows].astype(np.int64) * ~self._hidden[user[rows]]
            self._titles.add(user[rows], text, interval[rows], shown)
        items = of_kind(concepts, self.config.kind) & ~label
        if self.index.has_concepts and (others := ~items & ~label).any():
            rows, slot = rows_of(others, slots_of(concepts.filter(others)))
            self.ranker.add_mentions(
                *(n.astype(np.int64) for n in (user[rows], slot, interval[rows]))
            )
        rows, item = rows_of(items, self._number_items(as_written(concepts.filter(items))))
        times = np.multiply(interval[rows], self.window.seconds, dtype=np.int64)
        times += _joined(counts["second"], np.int32)[rows]
        user = user[rows]
        return Rows(user, item, times, count[rows], ~self._hidden[user])

    def _number_users(self, names: pa.Array) -> Ints:
        known, first, found = self.user_numbers, len(self.user_numbers), digests(names).tolist()
        numbers = np.array([known.setdefault(digest, len(known)) for digest in found], np.int64)
        if len(known) > first:
            self._hidden, self._erased = (
                grown(self._hidden, len(known)),
                grown(self._erased, len(known)),
            )
            new = numbers >= first
            self._hidden[numbers[new]] = self._erasures.hides(names := names.filter(new))
            self._erased[numbers[new]] = self._erasures.erased_through(names)
            self.ranker.reserve(len(known), len(self.items))
        return numbers

    def _number_items(self, names: pa.Array) -> Ints:
        known, first, written = self.item_numbers, len(self.items), names.to_pylist()
        numbers = np.array([known.setdefault(name, len(known)) for name in written], np.int64)
        if len(known) > first:
            new = [written[place] for place in np.flatnonzero(numbers >= first).tolist()]
            self.items += new
            self.readers = grown(self.readers, len(known))
            self._digests = grown(self._digests, len(known))
            self._mentions = grown(self._mentions, len(known))
            self._digests[first : len(known)] = [*map(item_digest, new)]
            self._mentions[first : len(known)] = [name.startswith(MENTION_PREFIX) for name in new]
            self.ranker.reserve(len(self.user_numbers), len(known))
            if self._erasures:
                self._hide_items(np.arange(first, len(known)))
        return numbers

    def _hide_items(self, items: Ints) -> None:
        names = pa.array([self.items[item] for item in items.tolist()], pa.string())
        self.ranker.items["hidden"][items] = hidden_items(names, self._erasures)

    def _uncounted(self, user: Ints, interval: Ints) -> Mask:
        return np.asarray(self._hidden[user] | (interval <= self._erased[user]))

    def _count_readers(self, items: Mask) -> None:
        reads = self.ranker.rows
        reads = reads[items[reads["item"]]] if not items.all() else reads
        recent = (reads["time"] >= self._recent_since) & (reads["surprise"] > 0)
        readers = distinct_users(reads["user"][recent], reads["item"][recent], len(items))
        self.readers[: len(items)][items] = readers[items]


def _merged(rows: Rows, interval: int) -> Rows:
    """One row for each user, item and interval, in that order."""
    if not len(rows.user):
        return rows
    first, last = (int(time) // interval for time in (rows.time.min(), rows.time.max()))
    keys = np.multiply(rows.user, int(rows.item.max()) + 1, dtype=np.int64)
    keys += rows.item
    keys *= last - first + 1
    keys += rows.time // interval
    keys -= first
    order = sorting_order(keys)
    keys.sort()
    firsts = run_bounds(keys)[:-1]
    del keys
    time = np.minimum.reduceat(rows.time[order], firsts)
    count = np.add.reduceat(rows.count[order], firsts, dtype=np.float64).astype(np.float32)
    order = order[firsts]
    return Rows(rows.user[order], rows.item[order], time, count, rows.counted[order])


def _joined(column: pa.ChunkedArray, dtype: type[np.number]) -> NDArray[Any]:
    """With no whole copy in the column's own, wider type."""
    chunks = [np.zeros(0, dtype), *(chunk.to_numpy() for chunk in column.chunks)]
    return np.concatenate(chunks, dtype=dtype, casting="unsafe")


def _is_title(concepts: pa.Array) -> Mask:
    return np.asarray(pc.starts_with(concepts, TITLE_PREFIX).to_numpy(False), np.bool_)


def _has_concepts(catalogue: pa.Table) -> bool:
    return len(pc.list_flatten(catalogue["concepts"])) > 0
