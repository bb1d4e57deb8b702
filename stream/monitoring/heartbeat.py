"""Signs of life from a role's loop, in memory that the other processes of `run` can read."""

import math
import time
from ctypes import c_char, c_double, c_int64
from multiprocessing.sharedctypes import RawArray, RawValue

from stream.settings import Settings

# One turn of refresh's loop can hold a whole refresh.
_PATIENCE = {"refresh": 10}
_REASON_BYTES = 1024
# A role that fails straight after each start must not look ready in between.
_READY_AFTER = 1.0


class Heartbeat:
    """Written by the role alone. Times are those of the monotonic clock, which a host shares."""

    def __init__(self, role: str, settings: Settings) -> None:
        self.role = role
        self._limit = settings.stuck_after * _PATIENCE.get(role, 1)
        self._beat_at = RawValue(c_double, time.monotonic())
        self._outages = RawValue(c_int64, 0)
        self._waiting_for = RawArray(c_char, _REASON_BYTES)
        self._ready_at, self._outage_until = math.inf, 0.0
        self.wait_for("its start")

    @property
    def silence(self) -> float:
        return time.monotonic() - self._beat_at.value

    @property
    def stuck(self) -> bool:
        return self.silence > self._limit

    @property
    def outages(self) -> int:
        return self._outages.value

    @property
    def waiting_for(self) -> str:
        """Empty while the role is at work."""
        return bytes(self._waiting_for.value).decode(errors="ignore")

    def beat(self) -> None:
        """Call on every turn of the role's loop."""
        now = self._beat_at.value = time.monotonic()
        self._ready_at = min(self._ready_at, now + _READY_AFTER)
        if now >= max(self._ready_at, self._outage_until):
            self._waiting_for.value = b""

    def wait_for(self, reason: str) -> None:
        self._waiting_for.value = reason.encode()[: _REASON_BYTES - 1]
        self._beat_at.value, self._ready_at = time.monotonic(), math.inf

    def note_outage(self, error: Exception, lasting: float = 0) -> None:
        """A role that works on beside an outage is not ready for `lasting` seconds."""
        self._outage_until = time.monotonic() + lasting
        self._outages.value += 1
        self.wait_for(f"the end of an outage: {error}")
