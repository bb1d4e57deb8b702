"""One user's bag of signals."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream.errors import StreamError
from stream.model.wavelet import approximation
from stream.pipeline.display import without_display
from stream.pipeline.kinds import compared_rows, rows_of_users, rows_within
from stream.pipeline.lists import Recipe
from stream.pipeline.names import number_names
from stream.pipeline.window import Window


@dataclass(frozen=True)
class Profile:
    """The signals of the concepts that are compared, from the most mentioned."""

    user: str
    concepts: list[str]
    times: NDArray[np.datetime64]  # the start of each interval, in UTC
    signals: NDArray[np.int64]  # concepts x intervals: the counts, oldest first
    coefficients: NDArray[np.float64]  # concepts x 2^level: each signal's Haar approximation


def profile_of(user: str, counts: pa.Table, window: Window, recipe: Recipe) -> Profile:
    counts = rows_within(without_display(counts), window)
    rows = rows_of_users(compared_rows(counts, window, recipe.kinds), pa.array([user]))
    if not len(rows):
        raise StreamError(
            f"The user {user!r} has no signals from {window.start_time} to {window.end_time}."
        )
    names, numbers = number_names(rows["concept"])
    mentioned, signal = np.unique(numbers, return_inverse=True)
    signals = np.zeros((len(mentioned), window.length), np.int64)
    np.add.at(
        signals, (signal, rows["interval"].to_numpy() - window.start), rows["count"].to_numpy()
    )
    order = np.argsort(-signals.sum(axis=1), kind="stable")
    return Profile(
        user,
        names.take(mentioned[order]).to_pylist(),
        (np.arange(window.start, window.end) * window.seconds).astype("datetime64[s]"),
        signals[order],
        signals[order] @ approximation(window.length, recipe.level),
    )
