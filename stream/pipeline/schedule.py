"""Which refresh is due. Pure: the wall clock is passed in."""

from dataclasses import dataclass
from typing import NamedTuple

# A refresh between closes is followed by a rest nine times as long: a tenth of the time in all.
_REST = 9


class Activity(NamedTuple):
    """How many events and control records the store has taken. A change may change the lists."""

    events: int
    controls: int


class Plan(NamedTuple):
    """A refresh for the window that ends at interval `end`."""

    end: int
    final: bool
    closing: bool


@dataclass
class Schedule:
    every: float
    preview: bool
    # The end of the last window whose final lists were all published.
    closed: int | None
    _covered: Activity | None = None
    _next_regular: float = 0
    _rested_at: float = 0

    def due(self, open_interval: int, activity: Activity, now: float) -> Plan | None:
        if open_interval != self.closed:
            return Plan(open_interval, final=True, closing=True)
        urgent = self._covered is None or activity.controls != self._covered.controls
        if activity == self._covered or now < self._rested_at:
            return None
        if urgent or now >= self._next_regular:
            return Plan(open_interval + self.preview, final=not self.preview, closing=False)
        return None

    def covers(self, activity: Activity) -> bool:
        return activity == self._covered

    def done(
        self, plan: Plan, activity: Activity, *, open_events: bool, started: float, now: float
    ) -> None:
        """Note a finished refresh. `open_events` says whether the open interval has any counts."""
        self._covered = activity
        if plan.closing:
            self.closed, self._next_regular = plan.end, now
            if self.preview and open_events:
                self._covered = None
        else:
            self._next_regular = started + self.every
            self._rested_at = now + _REST * (now - started)
