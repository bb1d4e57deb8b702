"""Cutting a file's time into a window to train on and a period to test on."""

import math
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from stream.errors import StreamError
from stream.evaluation import TEST_DAYS
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import without_labels
from stream.pipeline.replay import Counted
from stream.timeline.window import Window, rfc3339

DAY = 86_400
_UNITS = ((DAY, "day"), (3600, "hour"), (60, "minute"))


@dataclass(frozen=True)
class Split:
    """Counts, and the window that ends with the last whole interval before the split."""

    counts: pa.Table
    erasures: Erasures
    train: Window
    at: int  # the split itself, from which recommendations are judged
    test_days: float
    first: float  # the time of the first event
    catalogue: pa.Table
    notes: tuple[str, ...] = ()

    @classmethod
    def choose(
        cls, counted: Counted, time: float | None, intervals: int, test_days: float | None = None
    ) -> Self:
        """At `time`, or else `test_days` before the end. Raises StreamError if a side is empty."""
        if test_days is not None and not 0 < test_days < math.inf:
            raise StreamError("The test period should be longer than zero.")
        seconds, first = counted.interval, float(counted.times.min())
        # A stray time must not move the default split, but says nothing against a given one.
        end = counted.default_end(intervals) * seconds if time is None else math.inf
        newest = int(counted.times.max(initial=first, where=counted.times < end))
        last = (newest // seconds + 1) * seconds
        if test_days is None:
            short = time is None and last - TEST_DAYS * DAY < first + seconds
            test_days = _quarter_of(newest - first) / DAY if short else TEST_DAYS
        period, notes = test_days * DAY, []
        if time is not None:
            at = int(time)
        elif period < seconds:
            at = int(newest + 1 - period)
        else:
            at = int((last - period) // seconds) * seconds

        extent = f"{rfc3339(first)} to {rfc3339(newest)}"
        if time is None and at <= first:
            raise StreamError(
                f"The events span {_span(newest - first)}, from {extent}. Testing takes the last "
                f"{_span(period)}, which leaves none to train on. Give a longer file, or pass "
                "--split TIME, or fewer --test-days or --test-hours."
            )
        if not first < at <= newest:
            side = "train on before" if at <= first else "test on from"
            raise StreamError(
                f"--split: there are no events to {side} {rfc3339(at)}. "
                f"Choose a time within {extent}."
            )

        train = Window(at // seconds, intervals, seconds)
        if time is None:
            notes.append(f"No --split: testing on the last {_span(period)}, from {rfc3339(at)}.")
        if at % seconds:
            notes.append(
                f"The split is inside an interval, so for similar users it is at {train.end_time}."
            )
        if first >= (train.start + 1) * seconds:
            notes.append(
                f"The events fill only {_span(at - first)} of the "
                f"{_span(intervals * seconds)} to train on."
            )
        if last - at < period:
            notes.append(
                f"The events fill only {_span(last - at)} of the {_span(period)} to test on."
            )
        counts, erasures = without_labels(counted.counts), counted.erasures
        return cls(counts, erasures, train, at, test_days, first, counted.catalogue, tuple(notes))

    @property
    def test_end(self) -> int:
        return self.at + round(self.test_days * DAY)

    @property
    def time(self) -> int:
        return self.train.end * self.train.seconds

    @property
    def test(self) -> Window:
        return self.following(self.test_days)

    def following(self, days: float) -> Window:
        """The intervals that cover so many days from the split."""
        length = self._intervals(days)
        return Window(self.train.end + length, length, self.train.seconds)

    def earlier(self, days: float) -> Self:
        return replace(self, train=replace(self.train, end=self.train.end - self._intervals(days)))

    def _intervals(self, days: float) -> int:
        return math.ceil(days * DAY / self.train.seconds)


def _quarter_of(seconds: float) -> float:
    """In whole days, hours, minutes or seconds, whichever is the largest that fits."""
    unit = next((unit for unit in (DAY, 3600, 60) if seconds >= 4 * unit), 1)
    return max(seconds // 4 // unit, 1) * unit


def _span(seconds: float) -> str:
    unit, name = next(((u, n) for u, n in _UNITS if seconds >= u), (1, "second"))
    number = round(seconds / unit, 1)
    return f"{number:g} {name}{'' if number == 1 else 's'}"
