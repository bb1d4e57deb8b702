"""A wall clock that does not believe a jump forward at once."""

import time
from collections.abc import Callable

_JUMP = 60
_SECONDS_TO_BELIEVE = 900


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
