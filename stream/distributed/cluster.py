"""The connection to Ray, and what a failure there is reported as."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from stream.errors import StreamError, UnavailableError

try:
    import ray
except ImportError:
    raise StreamError("--ray needs Ray: pip install 'signal-stream[ray]'") from None

# A task's result, which stays in the cluster until it is fetched.
Pending = Any

_SECONDS_TO_CONNECT = 5


class Cluster:
    """Runs plain functions as tasks. Ray runs one again if its worker or its result is lost."""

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

    def start(self, function: Callable[..., Any], *arguments: object, results: int = 1) -> Pending:
        """A pending argument is fetched by the worker. Several `results` are kept apart."""
        options = self._task.options(name=function.__name__, num_returns=results)
        return options.remote(_version(), function, *arguments)

    def share(self, value: object) -> Pending:
        """Send once what many tasks will read."""
        with self._explained():
            return ray.put(value)

    def fetch(self, pending: Pending) -> Any:
        """A result, or a list of them. Arrays come back read-only."""
        with self._explained():
            return ray.get(pending)

    def wait(self, pending: list[Pending]) -> None:
        """Until the tasks have ended, with their results left where they are."""
        ray.wait(pending, num_returns=len(pending), fetch_local=False)

    def each(
        self, function: Callable[..., Any], calls: Iterable[tuple[object, ...]]
    ) -> Iterator[Any]:
        """The results in order, with only so many tasks ahead of the reader as keep Ray busy."""
        ahead = 2 * int(ray.cluster_resources().get("CPU", 1))
        running: deque[Pending] = deque()
        for arguments in calls:
            running.append(self.start(function, *arguments))
            if len(running) > ahead:
                yield self.fetch(running.popleft())
        while running:
            yield self.fetch(running.popleft())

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


@cache
def _version() -> str:
    return version("signal-stream")


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
