"""The concepts that the most users have mentioned lately."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.model.arrays import Ints, run_bounds
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.vocabulary import number_names
from stream.timeline.window import Window

TRENDING_CONCEPTS = 100
TRENDING_INTERVALS = 7


class ConceptTrend(NamedTuple):
    concept: str
    users: int  # distinct, over the last seven intervals
    users_by_interval: list[int]


def recent_rows(counts: pa.Table, window: Window) -> pa.Table:
    """The rows that make a concept trend. Items trend on their own."""
    recent = replace(window, length=min(window.length, TRENDING_INTERVALS))
    return rows_of_kinds(rows_within(counts, recent), ())


def distinct_users(user: Ints, concept: Ints, concepts: int) -> Ints:
    """For each of that many concepts, its number of users among some rows."""
    pairs = np.sort(concept.astype(np.int64) << 32 | user)
    return np.bincount(pairs[run_bounds(pairs)[:-1]] >> 32, minlength=concepts)


def trending_concepts(rows: pa.Table, window: Window, erasures: Erasures) -> list[ConceptTrend]:
    """From what `recent_rows` gives. What is hidden counts for nothing."""
    intervals = min(window.length, TRENDING_INTERVALS)
    if not len(rows):
        return []
    (users, user), (concepts, concept) = number_names(rows["user"]), number_names(rows["concept"])
    age = window.end - 1 - rows["interval"].to_numpy()
    shown = ~erasures.hides(users)[user]
    if not shown.any():
        return []
    user, concept, age = user[shown], concept[shown], age[shown]

    sharers = distinct_users(user, concept, len(concepts))
    sharers[hidden_concepts(concepts, erasures)] = 0
    best = np.argsort(-sharers, kind="stable")[: min(np.count_nonzero(sharers), TRENDING_CONCEPTS)]
    # Sealed counts have one row for a user, concept and interval.
    cells = np.bincount(concept * intervals + age, minlength=len(concepts) * intervals)
    history = cells.reshape(-1, intervals)[best, ::-1]
    names = concepts.take(best).to_pylist()
    return list(map(ConceptTrend, names, sharers[best].tolist(), history.tolist(), strict=True))
