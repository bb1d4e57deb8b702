"""From the counts of items and every user's neighbours to recommendations."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from stream.model.arrays import Ints, compacted
from stream.model.recommend.scoring import NAMED_SHARERS, Picks, blend, pick
from stream.model.recommend.shares import TRENDING_INTERVALS, Shares, trending
from stream.pipeline.erasure import Erasures, as_written, hidden_items
from stream.pipeline.neighbours import Voters
from stream.pipeline.vocabulary import number_names
from stream.timeline.window import Window

TRENDING_ITEMS = 100


@dataclass(frozen=True)
class RecommendConfig:
    """What shapes the recommendations. `max_age` is in intervals."""

    kind: str = "item"
    top: int = 20
    max_age: int = 7
    name_sharers: bool = False


@dataclass(frozen=True)
class Recommendations:
    """Items for every user with a count in the window, best first."""

    users: pa.Array  # in code point order, the same as those of the lists
    items: pa.Array  # as written: the items that `picks` names, in code point order
    titles: pa.Array  # for each of `items`, its title or null
    picks: Picks


@dataclass(frozen=True)
class ItemPool:
    """The items that may be recommended, being fresh and not hidden, and who shared them."""

    items: pa.Array  # as written, in code point order
    shares: Shares  # everyone's, as nobody is offered their own
    counted: Shares  # those that are not by hidden users
    sharers: Ints  # for each item, the users who make it trend

    @classmethod
    def read(
        cls, counts: pa.Table, users: pa.Array, window: Window, max_age: int, erasures: Erasures
    ) -> ItemPool:
        """`counts` has the window's rows of one kind, and `users` includes all of their users."""
        names, user = number_names(counts["user"])
        concepts, item = number_names(counts["concept"])
        place = pc.index_in(names, users).fill_null(-1).to_numpy()
        age = window.end - 1 - counts["interval"].to_numpy()
        shares = Shares.of(place[user], item, age, len(users))
        counted = shares.where(~erasures.hides(users)[shares.owners])
        offered = counted.sharers(len(concepts), max_age) > 0
        fresh = as_written(concepts.filter(offered))
        offered[offered] = shown = ~hidden_items(fresh, erasures)
        items, shares, counted = (
            fresh.filter(shown),
            shares.of_items(offered),
            counted.of_items(offered),
        )
        return cls(items, shares, counted, counted.sharers(len(items), TRENDING_INTERVALS))

    def trending(self) -> list[tuple[str, int]]:
        """The leading items, each with its distinct users over the last seven intervals."""
        best = trending(self.sharers)[:TRENDING_ITEMS]
        return list(
            zip(self.items.take(best).to_pylist(), self.sharers[best].tolist(), strict=True)
        )

    def recommend(
        self,
        users: pa.Array,
        voters: Voters,
        config: RecommendConfig,
        titles: Mapping[str, str],
        threads: int,
    ) -> Recommendations:
        ballot = blend(self.counted, self.sharers, voters.neighbours, voters.scores)
        picks = pick(ballot, self.shares, config.top, NAMED_SHARERS * config.name_sharers, threads)
        used, numbers = compacted(picks.items, len(self.items))
        items = self.items.filter(used)
        titled = pa.array([titles.get(item) for item in items.to_pylist()], pa.string())
        return Recommendations(users, items, titled, picks._replace(items=numbers))
