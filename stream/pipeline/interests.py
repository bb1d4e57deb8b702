"""One user's signals for people to read: energies, Haar coefficients, trends, and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints
from stream.model.wavelet import approximation
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.compared import compared_rows
from stream.pipeline.counts import rows_where
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.labels import without_labels
from stream.pipeline.messages.schemas import Neighbour
from stream.timeline.window import Window

_TRENDS_NAMED = 5
_CLEAR_TREND = 1.0
# A concept that has not been mentioned in this many intervals is not rising, whatever came before.
_LATELY = 3


class Signal(BaseModel):
    counts: list[int] = Field(description="For each interval, oldest first; the last is open.")
    total: int
    energy: float
    trend: float = Field(description="Recent mentions over those expected, in standard deviations.")
    haar: list[list[float]] = Field(description="For each level l from 0, its 2^l coefficients.")


class ConceptSignal(Signal):
    concept: str


class Profile(BaseModel):
    user: str
    window_start: str
    window_end: str
    interval_seconds: int
    concepts: int = Field(description="How many the user has. `signals` has the strongest.")
    active_intervals: int = Field(description="Those in which the user has a count.")
    rising: list[str]
    fading: list[str]
    signals: list[ConceptSignal]


class SharedConcept(BaseModel):
    concept: str
    cosine: float = Field(description="Of the two approximations: 1 if they rise and fall alike.")
    signals: list[Signal] = Field(description="In the order of `users`.")


class Comparison(BaseModel):
    users: list[str]
    window_start: str
    window_end: str
    interval_seconds: int
    level: int
    score: float | None = Field(description="If the first user's list has the second.")
    concepts: int = Field(description="How many both have. `shared` has the strongest.")
    shared: list[SharedConcept]
    only: list[list[str]] = Field(description="Each user's strongest that the other lacks.")
    only_counts: list[int] = Field(description="How many each has that the other lacks.")


class Page(NamedTuple):
    """A part of the concepts, which come strongest first."""

    limit: int
    offset: int = 0

    def of(self, rows: Ints) -> Ints:
        return rows[self.offset :][: self.limit]


@dataclass(frozen=True)
class Interests:
    user: str
    window: Window
    concepts: pa.Array  # by falling total, and then by code point
    counts: csr_array  # concepts x intervals

    @classmethod
    def of(
        cls,
        user: str,
        rows: pa.Table,
        window: Window,
        kinds: tuple[str, ...],
        catalogue: pa.Table = NO_CATALOGUE,
        *,
        erasures: Erasures,
    ) -> Self:
        """From a user's rows in the window, what the similarities compare and is not hidden."""
        rows = compared_rows(without_labels(rows), kinds, catalogue)
        rows = rows_where(rows, lambda concepts: ~hidden_concepts(concepts, erasures))
        rows = rows.set_column(1, "concept", rows["concept"].cast(pa.string()))
        totals = rows.group_by("concept", use_threads=False).aggregate([("count", "sum")])
        order = [("count_sum", "descending"), ("concept", "ascending")]
        names = totals.sort_by(order)["concept"].combine_chunks()
        rows = rows.append_column("signal", pc.index_in(rows["concept"], names))
        places = rows["signal"].to_numpy(), rows["interval"].to_numpy() - window.start
        counts = csr_array((rows["count"].to_numpy(), places), (len(names), window.length))
        return cls(user, window, names, counts)

    def trends(self) -> Floats:
        """Mentions in the last third of the user's active span, against a steady rate's."""
        span = self.window.length - self.counts.indices.min(initial=self.window.length - 1)
        recent = max(span // 3, 1)
        expected = self.counts.sum(axis=1) * recent / span
        trends: Floats = (self.counts[:, -recent:].sum(axis=1) - expected) / np.sqrt(expected + 1)
        return trends

    def signals(self, rows: Ints) -> list[Signal]:
        counts, length = self.counts[rows].toarray(), self.window.length
        levels = range((length - 1).bit_length() + 1)
        haar = [(counts @ approximation(length, level)).round(6).tolist() for level in levels]
        return [
            Signal(
                counts=signal.tolist(),
                total=signal.sum(),
                energy=np.square(signal, dtype=float).sum(),
                trend=round(trend, 3),
                haar=list(coefficients),
            )
            for signal, trend, *coefficients in zip(counts, self.trends()[rows], *haar, strict=True)
        ]

    def rows_of(self, concepts: Sequence[str]) -> Ints:
        """Of those that the user has."""
        found = pc.is_in(self.concepts, pa.array(concepts, pa.string()))
        return np.flatnonzero(found.to_numpy(zero_copy_only=False))

    def shares(self, other: Interests, concepts: Sequence[str]) -> bool:
        """Whether both have some concept, and all of these."""
        named = all(len(one.rows_of(concepts)) == len(concepts) for one in (self, other))
        return named and pc.is_in(self.concepts, other.concepts).true_count > 0

    def names(self, rows: Ints) -> list[str]:
        return list(self.concepts.take(rows).to_pylist())


def profile(interests: Interests, page: Page, also: Sequence[str] = ()) -> Profile:
    """The signals of a page, and `also` those of the named concepts."""
    window, trends = interests.window, interests.trends()
    rows = np.union1d(page.of(np.arange(len(trends))), interests.rows_of(also))
    lately = interests.counts[:, -_LATELY:].sum(axis=1) > 0

    def leading(strength: Floats) -> list[str]:
        best = np.argsort(-strength, kind="stable")[:_TRENDS_NAMED]
        return interests.names(best[strength[best] >= _CLEAR_TREND])

    return Profile(
        user=interests.user,
        window_start=window.start_time,
        window_end=window.end_time,
        interval_seconds=window.seconds,
        concepts=len(trends),
        active_intervals=int(np.count_nonzero(interests.counts.sum(axis=0))),
        rising=leading(trends * lately),
        fading=leading(-trends),
        signals=[
            ConceptSignal(concept=concept, **dict(signal))
            for concept, signal in zip(interests.names(rows), interests.signals(rows), strict=True)
        ],
    )


def compare(
    one: Interests, other: Interests, level: int, page: Page, listed: Neighbour | None = None
) -> Comparison:
    """Shared concepts come by the product of both totals, after those that a list names."""
    window = one.window
    level = min(level, (window.length - 1).bit_length())
    places = pc.index_in(one.concepts, other.concepts).fill_null(-1).to_numpy()
    mine = np.flatnonzero(places >= 0)
    theirs = places[mine]
    strength = one.counts.sum(axis=1, dtype=float)[mine] * other.counts.sum(axis=1)[theirs]
    strength[np.isin(mine, one.rows_of(listed.because if listed else []))] = np.inf
    best = page.of(np.argsort(-strength, kind="stable"))
    pairs = zip(one.signals(mine[best]), other.signals(theirs[best]), strict=True)
    return Comparison(
        users=[one.user, other.user],
        window_start=window.start_time,
        window_end=window.end_time,
        interval_seconds=window.seconds,
        level=level,
        score=listed.score if listed else None,
        concepts=len(mine),
        shared=[
            SharedConcept(
                concept=concept, cosine=_cosine(a.haar[level], b.haar[level]), signals=[a, b]
            )
            for concept, (a, b) in zip(one.names(mine[best]), pairs, strict=True)
        ],
        only=[
            user.names(np.delete(np.arange(len(user.concepts)), shared)[: page.limit])
            for user, shared in ((one, mine), (other, theirs))
        ],
        only_counts=[len(user.concepts) - len(mine) for user in (one, other)],
    )


def _cosine(one: list[float], other: list[float]) -> float:
    return round(float(np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)), 6)
