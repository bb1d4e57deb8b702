"""Recommendations, judged by whether they foretell each user's next click."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream.evaluation.clicks import CLICKS, Clicks
from stream.evaluation.metrics import DECIMALS, Comparison, compare
from stream.evaluation.most_read import HALF_LIVES
from stream.evaluation.next_click import TOP, Rankings, rank_clicks
from stream.evaluation.split import Split
from stream.model.arrays import Floats, Ints, Mask
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig

MEASURES = (f"ndcg@{TOP}", f"hit_rate@{TOP}", f"mrr@{TOP}", f"recall@{TOP}")
READERS = ("new", "in_session", "returning")
BASELINE = "trending"


@dataclass(frozen=True)
class ItemScores:
    users: int
    foreseeable: float  # the part of the clicks that are on an item that someone read before
    # For `live` and `published`: the baseline's half-life, and figures for each group of readers.
    next_click: dict[str, Any]


def judge_items(
    split: Split,
    config: SimilarityConfig,
    recommending: RecommendConfig,
    every: float,
    most_clicks: int = CLICKS,
) -> ItemScores | None:
    """None if no item is read before the split, or no user reads a new one after it."""
    if (clicks := Clicks.of(split, recommending.kind, most_clicks)) is None:
        return None
    live, published = rank_clicks(clicks, split, config, recommending, every)
    segments, judged = clicks.segments(), clicks.judged
    groups = {"all": segments >= 0} | {name: segments == n for n, name in enumerate(READERS)}
    return ItemScores(
        len(np.unique(clicks.user[judged])),
        float(np.mean(clicks.first_reads()[clicks.item[judged]] < clicks.time[judged])),
        {
            "every": every,
            "live": _summary(clicks, live, groups),
            "published": _summary(clicks, published, groups),
        },
    )


def scores_of(clicks: Clicks, ranked: Ints) -> Floats:
    """Judged clicks x MEASURES. With one item to find, recall is the hit rate."""
    hits, ranks = ranked == clicks.item[clicks.judged, None], np.arange(1, TOP + 1)
    gains = np.column_stack([1 / np.log2(ranks + 1), np.ones(TOP), 1 / ranks, np.ones(TOP)])
    return np.asarray(hits @ gains)


def describe(clicks: Clicks, methods: dict[str, Ints], chosen: Mask) -> Comparison:
    """Each method's figures over some of the judged clicks, against the baseline's."""
    rows, first = clicks.judged[chosen], clicks.first_reads()
    scores = {method: scores_of(clicks, ranked)[chosen] for method, ranked in methods.items()}
    figures = compare(scores, MEASURES, BASELINE, clicks.user[rows])
    read = np.unique(clicks.item[rows])
    for method, ranked in methods.items():
        offered = ranked[chosen]
        ages = (clicks.time[rows, None] - first[offered])[offered >= 0]
        figures[method] |= {
            "coverage": round(float(np.isin(read, offered).mean()), DECIMALS),
            "median_age": max(float(np.median(ages)), 0) if len(ages) else None,
        }
    return figures


def _summary(clicks: Clicks, rankings: Rankings, groups: dict[str, Mask]) -> dict[str, Any]:
    # Chosen with hindsight, which favours the baseline.
    best = np.argmax([scores_of(clicks, ranked)[:, 0].mean() for ranked in rankings.most_read])
    methods = rankings.methods | {BASELINE: rankings.most_read[best]}
    return {"half_life": int(HALF_LIVES[best])} | {
        name: {"clicks": int(chosen.sum()), "methods": describe(clicks, methods, chosen)}
        for name, chosen in groups.items()
        if chosen.any()
    }
