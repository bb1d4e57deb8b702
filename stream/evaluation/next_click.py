"""Replaying the test period in the order of time, and asking for a ranking before each click."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.evaluation.clicks import Clicks, times_of
from stream.evaluation.most_read import HALF_LIVES, MostRead
from stream.evaluation.split import Split
from stream.model.arrays import Floats, Ints
from stream.model.recommend.features import FEATURES
from stream.pipeline.compute import compute
from stream.pipeline.counts import of_kind, rows_of_kinds, rows_where
from stream.pipeline.neighbours import Lists, SimilarityConfig
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.recommend.recommender import Recommender
from stream.pipeline.recommend.state import rows_to_rank
from stream.timeline.window import Window

TOP = 10


class Request(NamedTuple):
    time: int  # only earlier events are known
    user: int
    live: bool


class Rankings(NamedTuple):
    """Judged clicks x TOP items, padded with -1."""

    methods: dict[str, Ints]
    most_read: Ints  # with the half-lives first


class Replay:
    """The service at some time of the test period. Weights and lists are those of the split."""

    def __init__(
        self, split: Split, config: SimilarityConfig, recommending: RecommendConfig
    ) -> None:
        self._split, self._config, seconds = split, config, split.train.seconds
        self._window = replace(split.train, end=-(-split.at // seconds))
        rows = rows_to_rank(split.counts, recommending, split.catalogue)
        times = times_of(rows, seconds)
        self.recommender = Recommender(
            rows.filter(times < split.at),
            self._window,
            recommending,
            split.erasures,
            split.catalogue,
            fitted=True,
        )
        later = np.flatnonzero((times >= split.at) & (times < split.test_end))
        rows = rows.take(later[np.argsort(times[later], kind="stable")]).combine_chunks()
        # All at once, since a call takes a millisecond however few rows it has. An item's
        # number alone bears on no ranking, so this gives nothing away.
        self._reads = self.recommender.numbered(rows_of_kinds(rows, [recommending.kind]))
        self._mentions = rows_where(rows, lambda names: ~of_kind(names, recommending.kind))
        self._mention_times, self._time = times_of(self._mentions, seconds), split.at

    def lists(self, similarity: str) -> Lists:
        split = self._split
        known = split.counts.filter(times_of(split.counts, split.train.seconds) < split.at)
        config = replace(self._config, similarity=similarity)
        return compute(
            known, self._window, config, None, split.erasures, None, split.catalogue
        ).lists

    def advance(self, time: int) -> None:
        """Count the events before `time`, and none later."""
        window, span, self._time = self._window, [self._time, time], max(self._time, time)
        open_end = max(time // window.seconds + 1, window.end)
        self.recommender.window = Window(open_end, open_end - window.start, window.seconds)
        self.recommender.clock = lambda: time
        first, end = self._reads.time.searchsorted(span)
        if end > first:
            self.recommender.ranker.add(self._reads.take(np.arange(first, end)), window.seconds)
        first, end = self._mention_times.searchsorted(span)
        if end > first:
            self.recommender.add(self._mentions[first:end])


def requests(clicks: Clicks, split: Split, every: float) -> dict[Request, list[int]]:
    """For each click, one just before it and one at the last refresh before it.

    They come oldest first, each with the places of the judged clicks that share it.
    """
    times, users = clicks.time[clicks.judged], clicks.user[clicks.judged].tolist()
    refreshes = times - (times - split.at) % max(int(every), 1)
    asked = defaultdict(list)
    for live, moments in ((True, times), (False, refreshes)):
        for click, time in enumerate(moments.tolist()):
            asked[Request(time, users[click], live)].append(click)
    return dict(sorted(asked.items()))


def neighbours_in(lists: Lists, users: pa.Array) -> list[list[tuple[str, float]]]:
    """Each user's list, which is empty for a user who has none."""

    @cache
    def list_at(row: int) -> list[tuple[str, float]]:
        names = lists.names.take(lists.neighbours[row][lists.neighbours[row] >= 0]).to_pylist()
        return list(zip(names, lists.scores[row].tolist(), strict=False))

    rows = pc.index_in(users, lists.users).to_pylist()
    return [[] if row is None else list_at(row) for row in rows]


def rank_clicks(
    clicks: Clicks,
    split: Split,
    config: SimilarityConfig,
    recommending: RecommendConfig,
    every: float,
) -> tuple[Rankings, Rankings]:
    """What each method offers just before each judged click: live, and as last published."""
    replay, most_read = Replay(split, config, recommending), MostRead(clicks.offered)
    recommender, users = replay.recommender, clicks.users.take(clicks.user[clicks.judged])
    similar = {s: neighbours_in(replay.lists(s), users) for s in {config.similarity, "tfidf"}}
    fitted, names = recommender.ranker.weights, users.to_pylist()
    methods: dict[str, tuple[Floats, list[list[tuple[str, float]]]]] = {
        "default": (fitted, similar[config.similarity]),
        "tfidf": (fitted, similar["tfidf"]),
        "no_vote": (fitted, [[]] * len(names)),
    }
    if recommender.index.has_concepts:
        blind = fitted * np.isin(FEATURES, ["match", "unread"], invert=True)
        methods["no_match"] = blind, similar[config.similarity]
    shape, numbers = (len(users), TOP), {item: n for n, item in enumerate(clicks.items.to_pylist())}
    live, published = (
        Rankings({m: np.full(shape, -1) for m in chosen}, np.empty((len(HALF_LIVES), *shape), int))
        for chosen in (methods, ["default"])
    )

    # Finding the neighbours who read each item takes longer than ranking, and is not judged.
    recommender.ranker.sharer_depth, counted = 0, 0
    for (time, user, is_live), places in requests(clicks, split, every).items():
        replay.advance(time)
        if (end := int(clicks.time.searchsorted(time))) > counted:
            new, counted = slice(counted, end), end
            most_read.add(clicks.item[new], clicks.time[new], clicks.weight[new])
        rankings, click = live if is_live else published, places[0]
        own = clicks.item[clicks.history(user, time)]
        rankings.most_read[:, places] = most_read.top(own, TOP)[:, None]
        for method, ranked in rankings.methods.items():
            recommender.ranker.weights, neighbours = methods[method]
            offered = recommender.recommend(names[click], Filters(TOP), neighbours[click])
            # A story of the catalogue that nobody ever reads takes a place, and is never a hit.
            ranked[places, : len(offered)] = [numbers.get(one["item"], -1) for one in offered]
    return live, published
