"""One user's signals for people to read: energies, Haar coefficients, trends, and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.sparse import csr_array, hstack

from stream.model.arrays import Floats, Ints, marked
from stream.model.signals import Counts
from stream.model.wavelet import approximation
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.compared import compared
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.labels import is_label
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
    """In plain arrays: a user has few counts, and each call to SciPy costs more than their sums."""

    user: str
    window: Window
    concepts: pa.Array  # by falling total, and then by code point
    rows: Counts  # with places in `concepts` and in the window, which may repeat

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
        named = rows["concept"].cast(pa.string()).combine_chunks().dictionary_encode()
        names, concept = named.dictionary, named.indices.to_numpy()
        intervals, amounts = rows["interval"].to_numpy() - window.start, rows["count"].to_numpy()
        own = Counts(np.zeros_like(concept), concept, intervals, amounts)
        own = own.where(~is_label(names)[concept] & (amounts > 0))
        own, names, chosen = compared(own, names, kinds, catalogue)
        own = own.where(chosen & ~hidden_concepts(names, erasures)[own.concept])

        totals = np.bincount(own.concept, own.amount, len(names))
        order = pc.sort_indices(names).to_numpy()
        order = order[np.argsort(-totals[order], kind="stable")]
        own = own._replace(concept=np.argsort(order)[own.concept])
        return cls(user, window, names.take(order[: np.count_nonzero(totals)]), own)

    def totals(self, last: int = 0) -> Floats:
        """Each concept's mentions in the window, or in its `last` intervals."""
        own = (
            self.rows.where(self.rows.interval >= self.window.length - last) if last else self.rows
        )
        return np.bincount(own.concept, own.amount, len(self.concepts)).astype(np.float64)

    def counts(self, rows: Ints) -> NDArray[np.int64]:
        """Some distinct concepts x intervals."""
        places = np.full(len(self.concepts), -1)
        places[rows] = np.arange(len(rows))
        own = self.rows.where(places[self.rows.concept] >= 0)
        counts = np.zeros((len(rows), self.window.length), np.int64)
        np.add.at(counts, (places[own.concept], own.interval), own.amount)
        return counts

    @cached_property
    def trends(self) -> Floats:
        """Mentions in the last third of the user's active span, against a steady rate's."""
        span = self.window.length - int(self.rows.interval.min(initial=self.window.length - 1))
        recent = max(span // 3, 1)
        expected = self.totals() * recent / span
        trends: Floats = (self.totals(recent) - expected) / np.sqrt(expected + 1)
        return trends

    def signals(self, rows: Ints) -> list[dict[str, Any]]:
        """The fields of a `Signal` for each."""
        counts = self.counts(rows)
        haar = (_all_levels(self.window.length) @ counts.T).T.round(6)
        ends = 2 ** np.arange(1, haar.shape[1].bit_length()) - 1
        columns = {
            "counts": counts.tolist(),
            "total": counts.sum(axis=1).tolist(),
            "energy": np.square(counts, dtype=float).sum(axis=1).tolist(),
            "trend": self.trends[rows].round(3).tolist(),
            "haar": zip(*(level.tolist() for level in np.split(haar, ends, axis=1)), strict=True),
        }
        return [dict(zip(columns, one, strict=True)) for one in zip(*columns.values(), strict=True)]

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
    window, trends = interests.window, interests.trends
    rows, lately = page.of(np.arange(len(trends))), interests.totals(_LATELY) > 0
    if also:
        rows = np.union1d(rows, interests.rows_of(also))

    def leading(strength: Floats) -> list[str]:
        best = np.argsort(-strength, kind="stable")[:_TRENDS_NAMED]
        return interests.names(best[strength[best] >= _CLEAR_TREND])

    return Profile(
        user=interests.user,
        window_start=window.start_time,
        window_end=window.end_time,
        interval_seconds=window.seconds,
        concepts=len(trends),
        active_intervals=int(marked(interests.rows.interval, window.length).sum()),
        rising=leading(trends * lately),
        fading=leading(-trends),
        signals=[
            ConceptSignal(concept=concept, **signal)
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
    strength = one.totals()[mine] * other.totals()[theirs]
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
                concept=concept,
                cosine=_cosine(a["haar"][level], b["haar"][level]),
                signals=[Signal(**a), Signal(**b)],
            )
            for concept, (a, b) in zip(one.names(mine[best]), pairs, strict=True)
        ],
        only=[
            user.names(np.delete(np.arange(len(user.concepts)), shared)[: page.limit])
            for user, shared in ((one, mine), (other, theirs))
        ],
        only_counts=[len(user.concepts) - len(mine) for user in (one, other)],
    )


@lru_cache(maxsize=4)
def _all_levels(length: int) -> csr_array:
    """Coefficients x intervals, with one level after another."""
    levels = range((length - 1).bit_length() + 1)
    return csr_array(hstack([approximation(length, level) for level in levels]).T)


def _cosine(one: list[float], other: list[float]) -> float:
    return round(float(np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)), 6)
