"""The backlog test. Timestamps cannot show that the input has been read, but offsets can."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from stream.offsets import Mark, Partition, offset_in

Ends = Mapping[Partition, Mark]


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
