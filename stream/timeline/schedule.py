"""Which refresh is due, and whether the backlog has been read. The wall clock is passed in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stream.offsets import Mark, Partition, offset_in

# Most backlogs are read within this many seconds, and a refresh then erases at no extra cost.
_BACKLOG_PATIENCE = 15.0
Ends = Mapping[Partition, Mark]


class Activity(NamedTuple):
    """How many events and new controls the store has taken. A change may change the lists."""

    events: int
    controls: int  # with the changes to what the catalogue withdraws
    catalogue: int = 0  # its changes


class Plan(NamedTuple):
    """A refresh for the window that ends at interval `end`."""

    end: int
    final: bool
    closing: bool


@dataclass
class Schedule:
    every: float
    rest: int  # after a refresh between closes, in multiples of its time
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

    @property
    def next_at(self) -> float:
        """The earliest wall time at which new events make a refresh due between closes."""
        return max(self._next_regular, self._rested_at)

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
            self._rested_at = now + self.rest * (now - started)


@dataclass
class Held[T]:
    """A value, and the wall time since which it has been the same."""

    value: T | None = None
    since: float = 0

    def set(self, value: T, now: float) -> bool:
        """Returns whether the value has changed."""
        changed, self.value = value != self.value, value
        # A wall clock that steps back must not leave `since` in the future.
        self.since = now if changed else min(self.since, now)
        return changed


@dataclass
class RedactionSchedule:
    """When to take what is erased out of the last messages, while a refresh has to wait."""

    rest: int
    # Whether this Redis has ever published. If not, its first controls are old ones, restored.
    published: bool
    _covered: int | None = None
    _served: bool = False
    _behind: Held[bool] = field(default_factory=Held)
    _rested_at: float = 0

    def due(self, controls: int, now: float) -> bool:
        """In a wait for lost counts. The first also gives the API something to serve."""
        return not self._served or (controls != self._covered and now >= self._rested_at)

    def overdue(self, controls: int, now: float) -> bool:
        """In a wait for the backlog."""
        if self._covered is None and not self.published:
            self._covered = controls
        self._behind.set(behind := controls != self._covered, now)
        return behind and now >= max(self._behind.since + _BACKLOG_PATIENCE, self._rested_at)

    def cover(self, controls: int) -> None:
        """Note that the messages take in these controls."""
        self._covered, self._behind = controls, Held()

    def done(self, *, started: float, now: float) -> None:
        self._served, self._rested_at = True, now + self.rest * (now - started)


@dataclass
class Backlog:
    # Every record written before this wall time has been counted: all those below `ends`.
    drained_at: float = 0
    ends: Ends = field(default_factory=dict)
    # On a busy topic the marks never reach the newest ends, so an older goal is kept until met.
    _goal: tuple[float, Ends] | None = None

    def observe(self, asked_at: float, ends: Ends, reached: Callable[[Ends], bool]) -> None:
        """Take the end offsets asked for at `asked_at`, and a test on marks read after that."""
        if reached(ends):
            self.drained_at, self.ends, self._goal = asked_at, ends, None
        elif self._goal is None or not _still_exists(self._goal[1], ends):
            self._goal = asked_at, ends
        elif reached(self._goal[1]):
            (self.drained_at, self.ends), self._goal = self._goal, (asked_at, ends)


def _still_exists(goal: Ends, ends: Ends) -> bool:
    """False once the topic was made again or cut short, when the goal can never be met."""
    return all(
        mark.offset <= offset_in(mark.topic_id, ends.get(partition))
        for partition, mark in goal.items()
    )
