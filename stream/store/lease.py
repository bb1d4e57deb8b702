"""The lease that makes one copy of refresh the leader, and the progress that the leader saves.

The lease only keeps copies from competing. Kafka's fencing makes a stale leader harmless.
"""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stream.errors import StreamError, UnavailableError
from stream.store.connection import LEADER, Store
from stream.timeline.progress import Progress


def read_leader(store: Store) -> str | None:
    with store.redis() as client:
        holder: bytes | None = client.get(store.key(LEADER, "lease"))
    return holder.decode().rpartition(" ")[0] if holder else None


def read_progress(store: Store) -> Progress:
    with store.redis() as client:
        saved = client.get(store.key(LEADER, "progress"))
    return Progress.model_validate_json(saved) if saved else Progress()


class Lease:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._holder = f"{socket.gethostname()} pid {os.getpid()} {secrets.token_hex(8)}"

    def take(self) -> bool:
        return self._run("take")

    def confirm(self, progress: Progress | None = None) -> None:
        """Renew the lease, saving `progress` if given. Raises UnavailableError if it was lost."""
        if not self._run("renew", progress.model_dump_json() if progress else ""):
            raise UnavailableError("The leader's lease ran out, or Redis lost it.")

    def release(self) -> None:
        # If Redis is away, the lease runs out by itself.
        with suppress(StreamError):
            self._run("release")

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the lease in the background, however long the block takes, and then release it."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(self._store.settings.lease / 4):
                # The leader learns of a failure from its own next call.
                with suppress(StreamError):
                    self.confirm()

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()
            self.release()

    def _run(self, action: str, progress: str = "") -> bool:
        keys = [self._store.key(LEADER, "lease"), self._store.key(LEADER, "progress")]
        milliseconds = int(self._store.settings.lease * 1000)
        return bool(self._store.run("lease", keys, [action, self._holder, milliseconds, progress]))
