"""Answers to single requests: a user's recommendations, related items, and what is being read."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from stream.events.digests import user_digest
from stream.model.arrays import Ints, marked
from stream.model.recommend.candidates import born
from stream.model.recommend.ranker import NOBODY, Limits
from stream.model.recommend.reads import NEVER, SIX_HOURS, TEN_MINUTES, share_at
from stream.model.recommend.scoring import NAMED_SHARERS
from stream.pipeline.recommend.config import Filters
from stream.pipeline.recommend.state import RankerState

# The fields of an entry in a message.
type Entry = dict[str, Any]

# The surprise of a few reads, so that one reader does not make two items look inseparable.
_TOGETHER_DOUBT = 30
# Items that readers go between come first, unless there are few of those readers.
_CONCEPTS_WEIGHT = 0.1


class Recommender(RankerState):
    @property
    def now(self) -> int:
        """The event time of the newest read, from which ages are measured."""
        return self.ranker.now

    def knows(self, user: str) -> bool:
        """Whether the user has any history that bears on a ranking."""
        number, ranker = self._user(user), self.ranker
        return number >= 0 and max(ranker.reads.newest[number], ranker.concepts.newest[number]) >= 0

    def recommend(
        self, user: str, filters: Filters, neighbours: Sequence[tuple[str, float]] = ()
    ) -> list[Entry]:
        """`neighbours` is the user's list of similar users."""
        near, named = NOBODY, NAMED_SHARERS * self.config.name_sharers
        names, scores = zip(*neighbours, strict=True) if neighbours else ((), ())
        numbers = [*map(self.user_numbers.get, map(user_digest, names), repeat(-1))]
        if neighbours:
            near = np.array([numbers], np.int32), np.array([scores])
        picks = self.ranker.rank(self._user(user), self._limits(filters), *near, named)
        entries = self._entries(picks.items[0], picks.scores[0])
        for entry, count in zip(entries, picks.neighbours[0].tolist(), strict=False):
            entry["neighbours"] = count
        if named:
            for entry, sharers in zip(entries, picks.sharers[0].tolist(), strict=False):
                entry["shared_by"] = [names[numbers.index(n)] for n in sharers if n >= 0]
        return _in_order(entries)

    def trending(self, filters: Filters) -> list[Entry]:
        """What a stranger is offered, each with its distinct users in the last seven intervals."""
        picks = self.ranker.rank(-1, self._limits(filters), *NOBODY)
        entries = self._entries(picks.items[0], picks.scores[0])
        for entry, item in zip(entries, picks.items[0], strict=False):
            entry["users"] = int(self.readers[item])
        return _in_order(entries)

    def related(self, item: str, filters: Filters) -> list[Entry] | None:
        """Items read with this one or alike in concepts, and then, scored 0, what is being read."""
        if (number := self._item(item)) is None:
            return None
        limits, scores = self._limits(filters), np.zeros(len(self.items))
        together, surprise = self.ranker.read_together(number)
        scores[together] = surprise / (surprise.sum() + _TOGETHER_DOUBT)
        alike, cosines = self.index.alike(self.row_of(number))
        scores[alike := self.listed[alike]] += _CONCEPTS_WEIGHT * cosines
        ruled_out = np.append(limits.excluded, number)
        scores[ruled_out] = 0

        found = np.union1d(together, alike)
        found = found[(scores[found] > 0) & self.ranker.offerable(limits, found)]
        # Of items that are equally alike, the newest.
        born_at = np.maximum(
            self.ranker.items["published"][found], self.ranker.items["first"][found]
        )
        found = found[np.lexsort((-born_at, -scores[found].round(6)))[: filters.limit]]
        if short := filters.limit - len(found):
            rest = limits._replace(top=short, excluded=np.append(ruled_out, found))
            found = np.append(found, self.ranker.rank(-1, rest, *NOBODY).items[0])
        return self._entries(found, scores[found].round(6))

    def has(self, item: str) -> bool:
        return self._item(item) is not None

    def title(self, item: str) -> str | None:
        number = self._item(item)
        return None if number is None else self.title_of(number)

    def age(self, item: str) -> int | None:
        """Seconds since an item was published or else first read."""
        number = self._item(item)
        if number is None or (since := born(self.ranker.reads, number)) == NEVER:
            return None
        return max(self.now - since, 0)

    def rising(self, item: str) -> float:
        """An item's share of the reading in about ten minutes, over that in about six hours."""
        if (number := self._item(item)) is None:
            return 0
        fast, slow = (share_at(self.ranker.reads, number, s) for s in (TEN_MINUTES, SIX_HOURS))
        return fast / slow if slow else 0

    def signal(self, item: str) -> Callable[[int, int], list[int]]:
        """Gives an item's reads in a number of steps of some seconds, the last of which ends now.

        That looks through all reads, so it is made to be called while the state takes in more.
        """
        rows, number, now = self.ranker.rows, self._item(item), self.now

        def in_steps(steps: int, seconds: int) -> list[int]:
            own = rows[rows["item"] == number]
            ago = (now - own["time"][own["surprise"] > 0]) // seconds
            return list(np.bincount(ago[ago < steps], minlength=steps)[::-1].tolist())

        return in_steps

    def _user(self, user: str) -> int:
        return self.user_numbers.get(user_digest(user), -1)

    def _item(self, item: str) -> int | None:
        """None for an item that is hidden, or that only hidden and forgotten users have read."""
        if (number := self.item_numbers.get(item)) is None:
            return None
        known = self.ranker.reads.items[number]
        exists = known["last"] != NEVER or known["catalogued"]
        return number if exists and not known["hidden"] else None

    def _limits(self, filters: Filters) -> Limits:
        limits = self.limits(filters.limit, self.clock())
        if filters.having or filters.without:
            allowed = np.ones(len(self.items), np.bool_)
            for name in filters.having:
                allowed &= marked(self.listed[self.index.holders(name)], len(allowed))
            for name in filters.without:
                allowed[self.listed[self.index.holders(name)]] = False
            limits = limits._replace(allowed=allowed)
        if filters.exclude:
            known = [self.item_numbers[i] for i in filters.exclude if i in self.item_numbers]
            limits = limits._replace(excluded=np.array(known, np.int64))
        if filters.max_age is not None:
            limits = limits._replace(born_since=int(max(self.now - filters.max_age, NEVER)))
        return limits

    def _entries(self, items: Ints, scores: Any) -> list[Entry]:
        names, titled = self.items, self.has_titles
        return [
            {"item": names[item], "title": title, "score": score}
            if titled and (title := self.title_of(item))
            else {"item": names[item], "score": score}
            for item, score in zip(items.tolist(), scores.tolist(), strict=True)
            if item >= 0
        ]


def _in_order(entries: list[Entry]) -> list[Entry]:
    """Items that came after the state was made are not numbered in code point order."""
    return sorted(entries, key=lambda entry: (-entry["score"], entry["item"]))
