"""Measures of rankings, for each user, and the intervals of differences between them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints

CUTOFFS = (1, 5, 10, 20)
NDCG = tuple(f"ndcg@{cutoff}" for cutoff in CUTOFFS)
RESAMPLES = 2000
DECIMALS = 6

# By method: its mean of each measure and, under `vs_<baseline>`, the differences from the baseline.
Comparison = dict[str, dict[str, Any]]


def as_matrix(ranked: Ints, values: Ints, columns: int) -> csr_array:
    """Rankings padded with -1 as a sparse matrix, with `values[r]` at the place of rank `r`."""
    rows, ranks = np.nonzero(ranked >= 0)
    return csr_array((values[ranks], (rows, ranked[rows, ranks])), (len(ranked), columns))


def grades_of(ranked: Ints, truth: csr_array) -> Floats:
    """The grade of each entry in each row's ranking. Padding has none."""
    rows, ranks = np.nonzero(ranked >= 0)
    grades = np.zeros(ranked.shape)
    if len(rows):
        grades[rows, ranks] = truth[rows, ranked[rows, ranks]]
    return grades


def ndcg(ranked: Ints, truth: csr_array, cutoffs: Sequence[int] = CUTOFFS) -> Floats:
    """Rows x cutoffs, where `DCG@n` is the sum of `grade / log2(rank + 1)`.

    Every row of `truth` has a grade above zero, and `ranked` is as wide as the last cutoff.
    """
    depth = max(cutoffs)
    ideal = np.zeros((len(ranked), depth))
    for grade in np.unique(truth.data):
        ideal[np.arange(depth) < (truth >= grade).sum(axis=1)[:, None]] = grade
    discount = 1 / np.log2(np.arange(depth) + 2)
    gained = np.cumsum(grades_of(ranked[:, :depth], truth) * discount, axis=1)
    result: Floats = (gained / np.cumsum(ideal * discount, axis=1))[:, np.array(cutoffs) - 1]
    return result


def resampled_means(values: Floats, seed: int = 0) -> Floats:
    """Resamples x columns: each column's mean over rows drawn with replacement."""
    random, rows = np.random.default_rng(seed), len(values)
    draws = (
        np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES)
    )
    return np.array([times @ values for times in draws]) / rows


def compare(
    scores: Mapping[str, Floats],
    measures: Sequence[str],
    baseline: str | None = None,
    users: Ints | None = None,
) -> Comparison:
    """Sum up scores of rows x measures. The intervals are 95% paired bootstrap percentiles.

    A row is a user, unless `users` says whose each row is: a user's rows are drawn together.
    """
    result: Comparison = {
        method: dict(zip(measures, _rounded(values.mean(axis=0)), strict=True))
        for method, values in scores.items()
    }
    if baseline is None:
        return result
    others = [method for method in scores if method != baseline]
    differences = np.hstack([scores[method] - scores[baseline] for method in others])
    user = np.unique(np.arange(len(differences)) if users is None else users, return_inverse=True)[
        1
    ]
    drawn = resampled_means(
        np.column_stack([*(np.bincount(user, d) for d in differences.T), np.bincount(user)])
    )
    low, high = np.quantile(drawn[:, :-1] / drawn[:, -1:], [0.025, 0.975], axis=0)
    figures = np.column_stack([differences.mean(axis=0), low, high])
    for method, rows in zip(others, np.split(figures, len(others)), strict=True):
        result[method][f"vs_{baseline}"] = {
            measure: dict(zip(("difference", "low", "high"), _rounded(row), strict=True))
            for measure, row in zip(measures, rows, strict=True)
        }
    return result


def _rounded(values: Floats) -> list[float]:
    return [round(value, DECIMALS) for value in values.tolist()]
