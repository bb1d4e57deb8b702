"""Holding what a command sends to Kafka against the window, so that it reports no false success."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from stream.cli.terminal import err
from stream.errors import StreamError
from stream.events.files.chunk import Chunk
from stream.monitoring.problems import HOW_TO_PLAY_OLDER, too_old
from stream.monitoring.status import kept_from
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import as_stored
from stream.store.state import read_state
from stream.timeline.window import rfc3339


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
