"""What the Python API returns: a user's profile, and lists as Arrow tables."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream.errors import StreamError
from stream.model.arrays import Ints, bounds_of
from stream.model.wavelet import approximation
from stream.pipeline.counts import rows_of_users, rows_within
from stream.pipeline.interests import Interests
from stream.pipeline.neighbours import Lists, SimilarityConfig
from stream.pipeline.recommend.everyone import Recommendations
from stream.pipeline.replay import Counted
from stream.timeline.window import Window


@dataclass(frozen=True)
class Profile:
    """The signals of the concepts that are compared, from the most mentioned."""

    user: str
    concepts: list[str]
    times: NDArray[np.datetime64]  # the start of each interval, in UTC
    signals: NDArray[np.int64]  # concepts x intervals: the counts, oldest first
    coefficients: NDArray[np.float64]  # concepts x 2^level: each signal's Haar approximation


def profile_of(user: str, counted: Counted, window: Window, config: SimilarityConfig) -> Profile:
    rows = rows_of_users(rows_within(counted.counts, window), pa.array([user]))
    interests = Interests.of(
        user,
        rows,
        window,
        config.kinds,
        counted.catalogue,
        erasures=counted.erasures.since(window.start),
    )
    if not len(interests.concepts):
        raise StreamError(
            f"The user {user!r} has no signals from {window.start_time} to {window.end_time}."
        )
    signals = interests.counts(np.arange(len(interests.concepts)))
    return Profile(
        user,
        interests.concepts.to_pylist(),
        (np.arange(window.start, window.end) * window.seconds).astype("datetime64[s]"),
        signals,
        signals @ approximation(window.length, config.level),
    )


def lists_table(lists: Lists) -> pa.Table:
    rows, ranks = entries = np.nonzero(lists.neighbours >= 0)
    return pa.table(
        {
            "user": lists.users.take(rows),
            "rank": ranks + 1,
            "neighbour": lists.names.take(lists.neighbours[entries]),
            "score": lists.scores[entries],
            "because": _names(lists.reasons, lists.because[entries]),
        }
    )


def items_table(recommendations: Recommendations) -> pa.Table:
    users, picks = recommendations.users, recommendations.picks
    rows, ranks = entries = np.nonzero(picks.items >= 0)
    columns = {
        "user": users.take(rows),
        "rank": ranks + 1,
        "item": recommendations.items.take(picks.items[entries]),
        "title": recommendations.titles.take(picks.items[entries]),
        "score": picks.scores[entries],
        "neighbours": picks.neighbours[entries].astype(np.int64),
    }
    if picks.sharers.shape[2]:
        columns["shared_by"] = _names(recommendations.names, picks.sharers[entries])
    return pa.table(columns)


def _names(names: pa.Array, places: Ints) -> pa.Array:
    """A list of names for each row of places, without its padding."""
    filled = places >= 0
    offsets = bounds_of(filled.sum(axis=1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, names.take(places[filled]))
