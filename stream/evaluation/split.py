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


@dataclass(frozen=True)
class Split:
    """Counts, and the window that ends at the split."""

    counts: pa.Table
    erasures: Erasures
    train: Window
    test_days: int
    first: float  # the time of the first event
    catalogue: pa.Table
    notes: tuple[str, ...] = ()

    @classmethod
    def choose(
        cls, counted: Counted, time: float | None, intervals: int, test_days: int = TEST_DAYS
    ) -> Self:
        """At `time`, or else `test_days` before the end. Raises StreamError if a side is empty."""
        if test_days < 1:
            raise StreamError("--test-days: should be 1 or more.")
        seconds, first = counted.interval, float(counted.times.min())
        # A stray time must not move the default split, but says nothing against a given one.
        newest = int(counted.times.max() // seconds)
        last = (counted.default_end(intervals) if time is None else newest + 1) * seconds
        end = int((last - test_days * DAY if time is None else time) // seconds)
        at, extent = rfc3339(end * seconds), f"{rfc3339(first)} to {rfc3339(last)}"
        if time is None and end * seconds <= first:
            raise StreamError(
                f"The events span {_days(last - first)}, from {extent}. Testing takes the last "
                f"{test_days}, which leaves none to train on. Give a longer file, or pass "
                "--split TIME or fewer --test-days."
            )
        if not first < end * seconds < last:
            side = "train on before" if end * seconds <= first else "test on from"
            raise StreamError(
                f"--split: there are no events to {side} {at}. Choose a time within {extent}."
            )

        train, notes = Window(end, intervals, seconds), []
        if time is None:
            notes.append(f"No --split: testing on the last {test_days} days, from {at}.")
        elif time % seconds:
            notes.append(f"--split is inside an interval, so the split is at {at}.")
        if first >= (train.start + 1) * seconds:
            notes.append(
                f"The events fill only {_days(end * seconds - first)} of the "
                f"{_days(intervals * seconds)} to train on."
            )
        if (left := last - end * seconds) < test_days * DAY:
            notes.append(f"The events fill only {_days(left)} of the {test_days} to test on.")
        counts = without_labels(counted.counts)
        return cls(
            counts, counted.erasures, train, test_days, first, counted.catalogue, tuple(notes)
        )

    @property
    def time(self) -> int:
        return self.train.end * self.train.seconds

    @property
    def test(self) -> Window:
        return self.following(self.test_days)

    def following(self, days: int) -> Window:
        """The intervals that cover so many days from the split."""
        length = self._intervals(days)
        return Window(self.train.end + length, length, self.train.seconds)

    def earlier(self, days: int) -> Self:
        return replace(self, train=replace(self.train, end=self.train.end - self._intervals(days)))

    def _intervals(self, days: int) -> int:
        return math.ceil(days * DAY / self.train.seconds)


def _days(seconds: float) -> str:
    days = round(seconds / DAY, 1)
    return f"{days:g} {'day' if days == 1 else 'days'}"
