"""The stream's time (its watermark), which decides when an interval closes, and the wall clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from stream.timeline.witnesses import Evidence

_JUMP = 60
_SECONDS_TO_BELIEVE = 900


@dataclass(frozen=True)
class Clock:
    """The stream's time, with what it takes to carry on after a restart. Times are Unix seconds."""

    time: float | None = None
    # Until ten events agree, all of them may be strays or one user's trial: nothing expires on
    # their word, and much older events start the clock again.
    settled: bool = False
    # The time that the events agree on, and the wall clock and the stream's time when it changed.
    witness: float = -1
    heard_at: float = 0
    time_when_heard: float = 0

    def advance(self, evidence: Evidence, *, drained_at: float, now: float, idle: float) -> Clock:
        """The clock at wall time `now`.

        Every record written before wall time `drained_at` is known to have been read.
        """
        if not evidence:
            return self
        witness = evidence.time
        misled = not self.settled and witness < self.witness - evidence.gap
        time = min(witness, now)
        if self.time is not None and not misled:
            time = max(time, self.time)
        settled = self.settled or evidence.is_conclusive
        if witness != self.witness:
            return Clock(time, settled, witness, now, time)
        # Events that leave the agreed time alone are silence, or one user could stall the clock.
        silence = drained_at - self.heard_at
        if silence >= idle:
            reached = evidence.step_from(self.time_when_heard)
            time = max(time, min(reached + silence, now))
        return replace(self, time=time, settled=settled)

    def at_least(self, time: float) -> Clock:
        """The clock, knowing that the stream once reached `time`."""
        if self.time is not None and self.time >= time:
            return self
        return replace(self, time=time, time_when_heard=time, settled=True, witness=-1)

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
