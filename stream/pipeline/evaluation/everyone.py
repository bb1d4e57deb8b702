"""The lists as the service would publish them: for all users, under the settings as they are."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stream.model.similarities import SIMILARITIES
from stream.pipeline.evaluation.metrics import (
    DECIMALS,
    NDCG,
    Comparison,
    as_matrix,
    compare,
    grades_of,
)
from stream.pipeline.evaluation.split import Split
from stream.pipeline.evaluation.truth import DEPTH, Truth, aligned
from stream.pipeline.lists import Lists, Recipe, similar_users


def judge_everyone(
    split: Split, recipe: Recipe, working_on: Callable[[str], None]
) -> tuple[int, Comparison]:
    """How many users were judged, and each similarity's nDCG, coverage and churn."""
    truth, scores, steadiness = None, {}, {}
    for name in SIMILARITIES:
        working_on(f"{name}, all users")
        named = replace(recipe, similarity=name, top=DEPTH)
        before, lists = (
            similar_users(split.counts, window, named, split.erasures.hides)
            for window in (split.earlier(days=1).train, split.train)
        )
        truth = truth or Truth.among(lists.users, split.counts, split, recipe)
        scores[name] = truth.ndcg(lists)
        coverage = round(float(np.mean(lists.neighbours[:, 0] >= 0)), DECIMALS)
        steadiness[name] = {"coverage": coverage, "churn": churn(before, lists)}
    comparison = compare(scores, NDCG, "tfidf")
    return len(scores["tfidf"]), {name: comparison[name] | steadiness[name] for name in scores}


def churn(before: Lists, after: Lists) -> float | None:
    """The part of the entries that are new, in the lists of users who had one both times."""
    had = before.neighbours[:, 0] >= 0
    now = aligned(after, before.users.filter(had), after.users)
    then = aligned(before, before.users.filter(had), after.users)
    if not (entries := np.count_nonzero(now >= 0)):
        return None
    kept = grades_of(now, as_matrix(then, np.ones(then.shape[1], np.int64), len(after.users)))
    return round(float(1 - kept.sum() / entries), DECIMALS)
