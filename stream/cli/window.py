"""Holding what a command sends to Kafka against the window, so that it reports no false success."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from stream.cli.terminal import err, printable
from stream.errors import StreamError
from stream.events.files.chunk import Chunk
from stream.monitoring.problems import HOW_TO_PLAY_OLDER, too_old
from stream.monitoring.status import kept_from
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import as_stored
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.store.user_index import users_named
from stream.store.view import read_entries
from stream.timeline.window import rfc3339

_IDS_NAMED = 5


def _ask[T](settings: Settings, question: Callable[[Store], T]) -> T | None:
    """None without Redis, which sending does not need."""
    # Beside a Kafka that was named, the default Redis may be anyone's.
    if settings.model_fields_set & {"kafka", "redis"} == {"kafka"}:
        return None
    try:
        with closing(Store(settings)) as store:
            settings = as_stored(store)
        with closing(Store(settings)) as store:
            return question(store)
    except StreamError as error:
        err.print(f"The window could not be checked. {error}")
        return None


class AgeCheck:
    """Counts the events that ingest will refuse as older than the window."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept_from = self._old = self._events = 0

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        found = _ask(self._settings, lambda store: kept_from(read_state(store), store.settings))
        self._kept_from = found or 0
        for chunk in chunks:
            times = chunk.batch.events["time"].to_numpy()
            self._old += int((times < self._kept_from).sum())
            self._events += len(times)
            yield chunk

    def report(self) -> None:
        """Raises StreamError if none of the events will count."""
        if self._old:
            message = f"{too_old(self._old, rfc3339(self._kept_from))} {HOW_TO_PLAY_OLDER}"
            if self._old == self._events:
                raise StreamError(message)
            err.print(message)


class Stranger(NamedTuple):
    """An id that the last refresh did not have."""

    id: str
    as_of: float
    # The users who have it as a handle, or in another case.
    meant: list[str]

    def report(self) -> None:
        """Raises StreamError if it is another user's name, and so most likely a mistake."""
        message = f"No user with the id {self.id} is in the window, as of {rfc3339(self.as_of)}."
        if self.meant:
            ids = " or ".join(self.meant[:_IDS_NAMED])
            raise StreamError(
                printable(f"{message} If you meant the user of that name, the id is {ids}.")
            )
        err.print(printable(f"{message} Check the spelling, unless the user is newer than that."))


def stranger(settings: Settings, user: str) -> Stranger | None:
    """None if the user is in the window, or if that cannot be told."""

    def look(store: Store) -> Stranger | None:
        # Everyone with a count in the window has a list, even if it is empty.
        if not (last := read_progress(store).last) or read_entries(store, "similar", [user]):
            return None
        return Stranger(user, last.finished_at, users_named(store, user))

    return _ask(settings, look)
