"""A file's reads in the order of time, and the clicks among them that are to be foretold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from stream.evaluation.split import Split
from stream.model.arrays import Ints, Mask, bounds_of, run_bounds, sorting_order
from stream.model.recommend.reads import IN_SESSION, NEW, RETURNING, SESSION_SECONDS
from stream.pipeline.counts import rows_of_kinds
from stream.pipeline.erasure import as_written, hidden_items
from stream.pipeline.labels import without_labels
from stream.pipeline.vocabulary import number_names

CLICKS = 10_000


def times_of(counts: pa.Table, interval: int) -> Ints:
    return np.asarray(counts["interval"].to_numpy() * interval + counts["second"].to_numpy())


@dataclass(frozen=True)
class Clicks:
    """A row for each event's item, oldest first."""

    users: pa.Array
    items: pa.Array  # as written
    offered: Mask  # by item: those that are not hidden
    user: Ints
    item: Ints
    time: Ints
    weight: Ints  # 0 for "not this", and for a hidden user
    by_user: Ints  # the rows, by user and then by time
    bounds: Ints  # of each user's run in `by_user`
    judged: Ints  # the rows to foretell

    @classmethod
    def of(cls, split: Split, kind: str, most: int = CLICKS) -> Self | None:
        """Evenly spaced clicks of the test period, each on an item that is new to its user."""
        rows = rows_of_kinds(without_labels(split.counts), [kind])
        rows = rows.filter(times_of(rows, split.train.seconds) < split.test_end)
        if not len(rows):
            return None
        (users, user), (concepts, item) = number_names(rows["user"]), number_names(rows["concept"])
        time = times_of(rows, split.train.seconds)
        order = np.lexsort((item, user, time))
        user, item, time, count = (c[order] for c in (user, item, time, rows["count"].to_numpy()))
        items, by_user = as_written(concepts), sorting_order(user)
        offered = ~hidden_items(items, split.erasures)

        by_pair = sorting_order(user.astype(np.int64) * len(items) + item)
        firsts = np.sort(by_pair[run_bounds((user.astype(np.int64) << 32 | item)[by_pair])[:-1]])
        judged = firsts[(time[firsts] >= split.at) & (count[firsts] > 0) & offered[item[firsts]]]
        if not len(judged) or time[0] >= split.at:
            return None
        judged = judged[np.linspace(0, len(judged), min(len(judged), most), False, dtype=np.int64)]
        weight, bounds = count * ~split.erasures.hides(users)[user], bounds_of(np.bincount(user))
        return cls(users, items, offered, user, item, time, weight, by_user, bounds, judged)

    def history(self, user: int, before: int) -> Ints:
        """A user's rows from before a time, oldest first."""
        rows = self.by_user[self.bounds[user] : self.bounds[user + 1]]
        return rows[: self.time[rows].searchsorted(before)]

    def segments(self) -> Ints:
        """Whether each judged click's user is new, in a session or returning."""

        def segment(row: int) -> int:
            if not len(earlier := self.history(self.user[row], self.time[row])):
                return NEW
            away = self.time[row] - self.time[earlier[-1]]
            return IN_SESSION if away < SESSION_SECONDS else RETURNING

        return np.array([*map(segment, self.judged)])

    def first_reads(self) -> Ints:
        """Each item's first time."""
        first = np.full(len(self.items), self.time[-1])
        np.minimum.at(first, self.item, self.time)
        return first
