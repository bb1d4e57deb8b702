"""What the group has read of a partition, kept with its committed offset so as to outlive Redis."""

import re
from typing import Any, NamedTuple, Self


class Trail(NamedTuple):
    """The group has read from offset `first` up to `end`, and met no event newer than `newest`."""

    first: int
    end: int
    newest: float

    @classmethod
    def committed(cls, commit: Any) -> Self | None:
        if commit is None:
            return None
        if noted := re.fullmatch(r"first (\d+) newest (\S+)", commit.metadata or ""):
            return cls(int(noted[1]), commit.offset, float(noted[2]))
        return cls(0, commit.offset, float("inf"))  # moved by another tool

    @property
    def note(self) -> str:
        return f"first {self.first} newest {self.newest}"
