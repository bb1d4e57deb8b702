"""Where the tasks of a refresh run. `distributed/cluster.py` has the other backend, Ray."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from stream.model.arrays import Ints

# A task's result, which stays where it was made until it is fetched.
type Pending = Any


class Backend(Protocol):
    @property
    def threads(self) -> int:
        """How many threads one task may use."""

    def start(self, task: Callable[..., Any], *arguments: object, results: int = 1) -> Pending:
        """Arguments may be pending. Several `results` are kept, and fetched, apart."""

    def share(self, value: object) -> Pending:
        """Send once what many tasks will read."""

    def fetch(self, pending: Pending) -> Any:
        """A result, or a list of them. Arrays may come back read-only."""

    def wait(self, pending: list[Pending]) -> None:
        """Until the tasks have ended, with their results left where they are."""

    def blocks(self, users: int) -> list[slice]:
        """How to divide that many users among tasks."""

    def stream[T, R](
        self, task: Callable[[T, Ints], Iterator[R]], value: T, rows: Ints
    ) -> Iterator[R]:
        """What `task(value, rows)` yields, made little ahead of the reader."""


@dataclass(frozen=True)
class InProcess:
    """Runs each task at once, on all the threads."""

    threads: int

    def start(self, task: Callable[..., Any], *arguments: object, results: int = 1) -> Pending:
        return task(*arguments)

    def share(self, value: object) -> Pending:
        return value

    def fetch(self, pending: Pending) -> Any:
        return pending

    def wait(self, pending: list[Pending]) -> None:
        pass

    def blocks(self, users: int) -> list[slice]:
        return [slice(users)]

    def stream[T, R](
        self, task: Callable[[T, Ints], Iterator[R]], value: T, rows: Ints
    ) -> Iterator[R]:
        return task(value, rows)
