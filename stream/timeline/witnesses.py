"""What the newest events say of the time, when a few, or all of one user's, may be wrong."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

# The time is that of the tenth-newest event, so nine stray timestamps cannot move it.
QUORUM = 10
# The witnesses are the newest events, with room for twice the quorum beside any one user's.
WITNESSES, WITNESSES_OF_A_USER = 4 * QUORUM, 2 * QUORUM
MAX_GAP_INTERVALS = 3
_FEW_USERS = 5


class Witness(NamedTuple):
    time: float
    user: Hashable


class Evidence:
    """The witnesses of a stream whose window is `intervals` intervals of `interval` seconds."""

    def __init__(self, witnesses: Sequence[Witness], interval: int, intervals: int) -> None:
        # Time 0 is what a timestamp that was never set becomes.
        dated = [one for one in witnesses if one.time] or witnesses
        self._events = sorted(dated, key=lambda one: one.time, reverse=True)
        self._users = {one.user for one in dated}
        self.gap, self._half_window = MAX_GAP_INTERVALS * interval, intervals * interval / 2

    def __bool__(self) -> bool:
        return bool(self._events)

    @property
    def time(self) -> float:
        """That of the tenth-newest event, or of the median if there are under twenty.

        It has to hold whichever user's events are taken as a single one.
        """
        ballots = map(self._votes, self._users)
        return min(votes[min(QUORUM, (len(votes) + 1) // 2) - 1] for votes in ballots)

    @property
    def is_conclusive(self) -> bool:
        """Whether ten events bear the time out, and not those of one user alone."""
        since = self.time - self.gap
        return all(
            self._others(user) and sum(vote >= since for vote in self._votes(user)) >= QUORUM
            for user in self._users
        )

    def step_from(self, start: float) -> float:
        """Follow the events after `start` for as long as no gap exceeds three intervals."""
        time = start
        for event in reversed(self._events):
            earlier = [other for other in self._others(event.user) if other <= time]
            # One user's events do not bridge a gap for each other.
            bridged = time if self._stands_alone(event.user) or not earlier else earlier[0]
            if event.time - max(start, bridged) <= self.gap:
                time = max(time, event.time)
        return time

    def _votes(self, user: Hashable) -> list[float]:
        """The times, newest first, with a single one for this user."""
        own = [one.time for one in self._events if one.user == user]
        if self._stands_alone(user):
            return [one.time for one in self._events]
        return sorted([own[0], *self._others(user)], reverse=True)

    def _stands_alone(self, user: Hashable) -> bool:
        """Whether the feed is so small that this user can be the only one active for a while."""
        others = self._others(user)
        newest = next(one.time for one in self._events if one.user == user)
        few = len(self._users) <= _FEW_USERS
        return not others or (few and newest - others[0] <= self._half_window)

    def _others(self, user: Hashable) -> list[float]:
        """A single event beside all of one user's is likelier a stray than the feed."""
        times = [one.time for one in self._events if one.user != user]
        return times if len(times) > 1 else []
