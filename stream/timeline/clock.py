"""The stream's time (its watermark), which decides when an interval closes, and the wall clock."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

# The time is that of the tenth-newest event, so nine stray timestamps cannot move it.
WITNESSES = 10
MAX_GAP_INTERVALS = 3
_JUMP = 60
_SECONDS_TO_BELIEVE = 900


def step_through(time: float, newest: Sequence[float], interval: int) -> float:
    """Follow the events after `time` for as long as no gap exceeds three intervals."""
    for event in sorted(newest):
        if event - time > MAX_GAP_INTERVALS * interval:
            break
        time = max(time, event)
    return time


@dataclass(frozen=True)
class Clock:
    """The stream's time, with what it takes to carry on after a restart. Times are Unix seconds."""

    time: float | None = None
    # Until ten events are counted, all of them may be strays: nothing expires on their word, and
    # a much older event starts the clock again.
    settled: bool = False
    witness: float = 0
    counted: int = 0
    # The wall clock and the stream's time when `counted` last changed.
    heard_at: float = 0
    time_when_heard: float = 0

    def advance(
        self,
        newest: Sequence[float],
        counted: int,
        *,
        drained_at: float,
        now: float,
        idle: float,
        interval: int,
    ) -> Clock:
        """The clock at wall time `now`.

        `newest` holds the ten newest event times counted. Every record written before wall time
        `drained_at` is known to have been read.
        """
        if not newest:
            return self
        witness = min(newest)
        misled = not self.settled and witness < self.witness - MAX_GAP_INTERVALS * interval
        time = min(witness, now)
        if self.time is not None and not misled:
            time = max(time, self.time)
        if counted != self.counted:
            settled = self.settled or len(newest) >= WITNESSES
            return Clock(time, settled, witness, counted, now, time)
        silence = drained_at - self.heard_at
        if silence >= idle:
            reached = step_through(self.time_when_heard, newest, interval)
            time = max(time, min(reached + silence, now))
        return replace(self, time=time)

    def at_least(self, time: float) -> Clock:
        """The clock, knowing that the stream once reached `time`."""
        if self.time is not None and self.time >= time:
            return self
        return replace(self, time=time, time_when_heard=time, settled=True, counted=-1)

    def open_interval(self, interval: int, grace: float) -> int | None:
        """The oldest interval that has not closed, which is the end of the last closed window."""
        return None if self.time is None else int((self.time - grace) // interval)


class WallClock:
    """On a quiet topic the wall clock expires counts, so a wrong one could empty the store."""

    def __init__(
        self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = time.monotonic
    ) -> None:
        self._wall, self._steady = wall, steady
        self._offset = wall() - steady()
        self._jumped_at: float | None = None

    def __call__(self) -> float:
        steady = self._steady()
        offset = self._wall() - steady
        if self._jumped_at is None:
            self._jumped_at = steady
        if offset - self._offset < _JUMP or steady - self._jumped_at > _SECONDS_TO_BELIEVE:
            self._offset, self._jumped_at = offset, None
        return steady + self._offset
