"""What requests may read, shared between their threads and the one that keeps it current."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from stream.errors import UnavailableError
from stream.events.digests import user_digest
from stream.live.models import Models
from stream.live.shard import ShardCopy, UserRows
from stream.monitoring.health import LiveHealth
from stream.pipeline.counts import of_kind
from stream.pipeline.erasure import Erasures, as_written
from stream.pipeline.interests import Interests
from stream.pipeline.recommend.item_index import ItemIndex
from stream.timeline.window import Window

# A copy that cannot hear of a `forget` must not go on answering.
_SECONDS_TO_TRUST = 5.0
# A profile takes about 200 bytes a row while it is made, so large ones take turns.
_LARGE_ROWS = 50_000
_LARGE_WAITING = 24  # of the server's 40 threads


@dataclass(frozen=True)
class Snapshot:
    """The counts as one turn of the follower left them. Never changed."""

    copies: Sequence[ShardCopy]
    window: Window  # ends with the newest interval
    closed: int | None  # the end of the window of the last final lists
    revision: int
    erasures: Erasures
    catalogue: ItemIndex
    # Answers take in every event counted before this wall time.
    as_of: float

    @property
    def as_of_time(self) -> str:
        moment = datetime.fromtimestamp(self.as_of, UTC).isoformat(timespec="milliseconds")
        return moment.replace("+00:00", "Z")

    def is_erased(self, user: str) -> bool:
        """Whether the user is forgotten, and has done nothing since."""
        if user_digest(user) not in self.erasures.forgotten:
            return False
        found = self.find(user)
        return found.size < _LARGE_ROWS and not len(found.table())

    def find(self, user: str) -> UserRows:
        """All that is not forgotten, in any interval that the store keeps."""
        digest = user_digest(user)
        erased = self.erasures.forgotten.get(digest, -1)
        return self.copies[digest % len(self.copies)].of_user(user, erased)

    def interests(
        self, user: str, rows: pa.Table, window: Window, kinds: tuple[str, ...]
    ) -> Interests:
        """From the user's rows within the window."""
        names = rows["concept"].combine_chunks()
        about = self.catalogue.of_items(as_written(names.filter(of_kind(names, "item")).unique()))
        return Interests.of(user, rows, window, kinds, about, erasures=self.erasures)


class Live:
    """Safe for any number of threads. While it waits, reading raises UnavailableError."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # for `models`
        self.models: Models | None = None
        self.latest: Snapshot | None = None
        self.fault = ""
        self.heard_at = time.monotonic()
        self.builds = 0
        self._large = threading.Lock()
        self._large_queue = threading.BoundedSemaphore(_LARGE_WAITING)

    @property
    def waiting_for(self) -> str:
        if self.fault:
            return self.fault
        if not self.latest:
            return "This copy of serve is loading the counts."
        if (silence := time.monotonic() - self.heard_at) > _SECONDS_TO_TRUST:
            return f"This copy of serve has had no news from Redis for {silence:,.0f} s."
        return ""

    def health(self) -> LiveHealth:
        latest = self.latest
        lag = time.time() - latest.as_of if latest else None
        return LiveHealth(self.waiting_for, lag, self.builds)

    def snapshot(self) -> Snapshot:
        if (reason := self.waiting_for) or not self.latest:
            raise UnavailableError(reason)
        return self.latest

    @contextmanager
    def ranking(self) -> Iterator[tuple[Models, Snapshot]]:
        """Every other request and every click waits for this block, so keep it short."""
        snapshot = self.snapshot()
        with self.lock:
            assert self.models, "they are there before the first snapshot"
            yield self.models, snapshot

    @contextmanager
    def room_for(self, found: Sequence[UserRows]) -> Iterator[None]:
        """Wait until there is memory to make these users' profiles."""
        with self._turn() if sum(one.size for one in found) > _LARGE_ROWS else nullcontext():
            yield

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._large_queue.acquire(blocking=False):
            raise UnavailableError("Too many very large profiles are being made at once.")
        try:
            with self._large:
                yield
        finally:
            self._large_queue.release()
