"""Recommendations, judged on what each user first shares in the week from the split."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from stream.evaluation.metrics import DECIMALS, Comparison, compare, ndcg, recall
from stream.evaluation.protocol import places_in
from stream.evaluation.split import Split
from stream.model.arrays import Floats
from stream.pipeline.compute import compute
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import as_written
from stream.pipeline.neighbours import SimilarityConfig, Voters
from stream.pipeline.recommendations import ItemPool, RecommendConfig
from stream.pipeline.vocabulary import number_names

ITEM_DAYS = 7
TOP = 10
MEASURES = (f"ndcg@{TOP}", f"recall@{TOP}")


@dataclass(frozen=True)
class ItemScores:
    users: pa.Array  # those of the window who go on to share something new to them
    scores: dict[str, Floats]  # by method: users x measures
    coverage: dict[str, float]  # by method: the part of the fresh items that anyone is offered
    foreseeable: float  # the part of those new shares that are of a fresh item

    def comparison(self) -> Comparison:
        return {
            method: figures | {"coverage": round(self.coverage[method], DECIMALS)}
            for method, figures in compare(self.scores, MEASURES, "trending").items()
        }


def judge_items(
    split: Split, config: SimilarityConfig, recommending: RecommendConfig
) -> ItemScores | None:
    """None if the window has no items, or none of its users goes on to share a new one.

    `default` is what the service publishes, and `tfidf` the same blend on that similarity's lists.
    """
    shared = rows_of_kinds(split.counts, [recommending.kind])
    recommending = replace(recommending, top=TOP, name_sharers=False)
    if not len(in_window := rows_within(shared, split.train)):
        return None
    default, tfidf = (
        compute(split.counts, split.train, one, recommending, split.erasures)
        for one in (config, replace(config, similarity="tfidf"))
    )
    users = default.lists.users
    items, truth = _first_shares(shared, users, split)
    judged = np.flatnonzero(np.diff(truth.indptr))
    if not len(judged):
        return None

    pool = ItemPool.read(in_window, users, split.train, recommending.max_age, split.erasures)
    alone = Voters(np.full((len(users), 1), -1, np.int32), np.zeros((len(users), 1)))
    methods = {
        "default": default.recommendations,
        "trending": pool.recommend(users, alone, recommending, {}, threads=1),
        "tfidf": tfidf.recommendations,
    }
    fresh = places_in(items, pool.items)
    truth, scores, coverage = truth[judged], {}, {}
    for method, offered in methods.items():
        assert offered is not None
        ranked = np.append(places_in(items, offered.items), -1)[offered.picks.items[judged]]
        scores[method] = np.column_stack([ndcg(ranked, truth, [TOP]), recall(ranked, truth)])
        coverage[method] = len(offered.items) / max(len(fresh), 1)
    foreseeable = float(np.isin(truth.indices, fresh).mean())
    return ItemScores(users.take(judged), scores, coverage, foreseeable)


def _first_shares(shared: pa.Table, users: pa.Array, split: Split) -> tuple[pa.Array, csr_array]:
    """All items, and for each user those shared soon after the split but never before it."""
    names, user = number_names(shared["user"])
    concepts, item = number_names(shared["concept"])
    row, interval = places_in(users, names)[user], shared["interval"].to_numpy()

    def shared_before(end: int) -> csr_array:
        rows = (row >= 0) & (interval < end)
        return csr_array((rows[rows], (row[rows], item[rows])), (len(users), len(concepts)))

    week = split.following(min(ITEM_DAYS, split.test_days))
    return as_written(concepts), (shared_before(week.end) > shared_before(week.start)).astype(int)
