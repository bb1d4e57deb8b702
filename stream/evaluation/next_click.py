"""Replaying the test period in the order of time, and asking for a ranking before each click."""

from dataclasses import replace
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
from stream.pipeline.neighbours import Lists, SimilarityConfig
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.recommend.recommender import Recommender
from stream.pipeline.recommend.state import rows_to_rank
from stream.timeline.window import Window

TOP = 10


class Request(NamedTuple):
    click: int  # a place among the judged clicks
    time: int  # only earlier events are known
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
        later = later[np.argsort(times[later], kind="stable")]
        self._rows, self._times = rows.take(later).combine_chunks(), times[later]
        self._counted = 0

    def lists(self, similarity: str) -> Lists:
        split = self._split
        known = split.counts.filter(times_of(split.counts, split.train.seconds) < split.at)
        config = replace(self._config, similarity=similarity)
        return compute(
            known, self._window, config, None, split.erasures, None, split.catalogue
        ).lists

    def advance(self, time: int) -> None:
        """Count the events before `time`, and none later."""
        window, end = self._window, int(self._times.searchsorted(time))
        open_end = max(time // window.seconds + 1, window.end)
        self.recommender.window = Window(open_end, open_end - window.start, window.seconds)
        self.recommender.clock = lambda: time
        if end > self._counted:
            self.recommender.add(self._rows[self._counted : end])
            self._counted = end


def requests(clicks: Clicks, split: Split, every: float) -> list[Request]:
    """For each click, one just before it and one at the last refresh before it."""
    times = clicks.time[clicks.judged]
    refreshes = times - (times - split.at) % max(int(every), 1)
    both = [
        Request(click, time, live)
        for live, moments in ((True, times), (False, refreshes))
        for click, time in enumerate(moments.tolist())
    ]
    return sorted(both, key=lambda request: request.time)


def neighbours_in(lists: Lists, users: pa.Array) -> list[list[tuple[str, float]]]:
    """Each user's list, which is empty for a user who has none."""
    found: list[list[tuple[str, float]]] = []
    for row in pc.index_in(users, lists.users).to_pylist():
        listed = lists.neighbours[row][lists.neighbours[row] >= 0] if row is not None else []
        names = lists.users.take(pa.array(listed, pa.int32())).to_pylist()
        found.append(list(zip(names, lists.scores[row].tolist(), strict=False)) if names else [])
    return found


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

    counted = 0
    for click, time, is_live in requests(clicks, split, every):
        replay.advance(time)
        if (end := int(clicks.time.searchsorted(time))) > counted:
            new, counted = slice(counted, end), end
            most_read.add(clicks.item[new], clicks.time[new], clicks.weight[new])
        rankings = live if is_live else published
        own = clicks.item[clicks.history(clicks.user[clicks.judged[click]], time)]
        rankings.most_read[:, click] = most_read.top(own, TOP)
        for method, ranked in rankings.methods.items():
            recommender.ranker.weights, neighbours = methods[method]
            offered = recommender.recommend(names[click], Filters(TOP), neighbours[click])
            # A story of the catalogue that nobody ever reads takes a place, and is never a hit.
            ranked[click, : len(offered)] = [numbers.get(one["item"], -1) for one in offered]
    return live, published
