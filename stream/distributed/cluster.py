"""The connection to Ray, and what a failure there is reported as."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from stream.errors import StreamError, UnavailableError
from stream.model.arrays import Ints
from stream.model.threads import blocks
from stream.pipeline.backend import Pending

try:
    import ray
except ImportError:
    raise StreamError("--ray needs Ray: pip install 'signal-stream[ray]'") from None

_SECONDS_TO_CONNECT = 5
# Blocks are small enough to spread evenly and to be cheap to lose, and large beside a task's cost.
_BLOCKS = 16
_MAX_BLOCK_USERS = 10_000
# A part of the index then takes under a gigabyte. More parts would add to each user's search.
_PART_COMPONENTS = 25_000_000


class Cluster:
    """The `Backend` on Ray, which runs a task again if its worker or its result is lost."""

    threads = 1

    def __init__(self, address: str) -> None:
        self._place = f"Ray at {address}"
        host, _, port = address.rpartition(":")
        try:
            # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except OSError as error:
            self.close()
            raise UnavailableError(
                f"{self._place} cannot be reached: {error}. Start it or correct --ray."
            ) from error
        except (RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise StreamError(
                f"{self._place} cannot be joined: {_first_line(error)}. See docs/ray.md."
            ) from error
        self._task = ray.remote(_run)

    def start(self, task: Callable[..., Any], *arguments: object) -> Pending:
        with self._explained():
            return self._task.options(name=task.__name__).remote(_version(), task, *arguments)

    def split(self, results: int, task: Callable[..., Any], *arguments: object) -> list[Pending]:
        if results == 1:  # which Ray would leave in its list
            return [self.start(_only, self.start(task, *arguments))]
        options = self._task.options(name=task.__name__, num_returns=results)
        with self._explained():
            return list(options.remote(_version(), task, *arguments))

    def share(self, value: object) -> Pending:
        with self._explained():
            return ray.put(value)

    def fetch(self, pending: Pending) -> Any:
        with self._explained():
            return ray.get(pending)

    def wait(self, pending: list[Pending]) -> None:
        with self._explained():
            ray.wait(pending, num_returns=len(pending), fetch_local=False)

    def block_size(self, users: int) -> int:
        return min(users // _BLOCKS + 1, _MAX_BLOCK_USERS)

    def index_parts(self, components: int) -> int:
        return components // _PART_COMPONENTS + 1

    def stream[R](
        self, task: Callable[[Any, Ints], Iterator[R]], work: Iterable[tuple[Pending, Ints]]
    ) -> Iterator[R]:
        ahead = 2 * int(ray.cluster_resources().get("CPU", 1))
        running: deque[Pending] = deque()
        for value, rows in work:
            for block in blocks(len(rows), _MAX_BLOCK_USERS):
                running.append(self.start(_collect, task, value, rows[block]))
                if len(running) > ahead:
                    yield from self.fetch(running.popleft())
        while running:
            yield from self.fetch(running.popleft())

    def close(self) -> None:
        ray.shutdown()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ray.exceptions.RayError as error:
            cause: BaseException = error
            while isinstance(cause, ray.exceptions.RayTaskError):
                cause = cause.cause
            if isinstance(cause, StreamError):
                raise cause from None
            if "No module named 'stream" in str(cause):
                raise StreamError(
                    f"{self._place} has a node without signal-stream. Install it on every node."
                ) from error
            if not isinstance(cause, ray.exceptions.RayError):
                raise
            raise UnavailableError(f"{self._place} lost a task: {_first_line(cause)}.") from error


def _run(wanted: str, function: Callable[..., Any], *arguments: object) -> Any:
    if _version() != wanted:
        raise StreamError(
            f"The Ray node {socket.gethostname()} has signal-stream {_version()}, and refresh has "
            f"{wanted}. Install the same version on every node."
        )
    return function(*arguments)


def _only[R](results: Sequence[R]) -> R:
    return results[0]


def _collect[R](task: Callable[..., Iterator[R]], *arguments: object) -> list[R]:
    return list(task(*arguments))


@cache
def _version() -> str:
    return version("signal-stream")


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
