"""A run of whole intervals, numbered from the Unix epoch."""

from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Window:
    """The `length` intervals of `seconds` each that come before interval number `end`."""

    end: int
    length: int
    seconds: int

    @property
    def start(self) -> int:
        return self.end - self.length

    @property
    def start_time(self) -> str:
        return rfc3339(self.start * self.seconds)

    @property
    def end_time(self) -> str:
        return rfc3339(self.end * self.seconds)


def rfc3339(unix_time: float) -> str:
    return datetime.fromtimestamp(int(unix_time), UTC).isoformat().replace("+00:00", "Z")
