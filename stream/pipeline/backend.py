"""Where the tasks of a refresh run. `distributed/cluster.py` has the other backend, Ray."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from stream.model.arrays import Ints

# A task's result, which stays where it was made until it is fetched.
type Pending = Any


class Backend(Protocol):
    @property
    def threads(self) -> int:
        """How many threads one task may use."""

    def start(self, task: Callable[..., Any], *arguments: object) -> Pending:
        """Arguments may be pending."""

    def split(self, results: int, task: Callable[..., Any], *arguments: object) -> list[Pending]:
        """Start a task that returns that many results, which are kept and fetched apart."""

    def share(self, value: object) -> Pending:
        """Send once what many tasks will read."""

    def fetch(self, pending: Pending) -> Any:
        """A result, or a list of them. Arrays may come back read-only."""

    def wait(self, pending: list[Pending]) -> None:
        """Until the tasks have ended, with their results left where they are."""

    def block_size(self, users: int) -> int:
        """How many of that many users to give one task."""

    def index_parts(self, components: int) -> int:
        """Into how many parts to divide the index of a window with that many components."""

    def stream[R](
        self, task: Callable[[Any, Ints], Iterator[R]], work: Iterable[tuple[Pending, Ints]]
    ) -> Iterator[R]:
        """What `task(value, rows)` yields for each of `work`, made little ahead of the reader."""


@dataclass(frozen=True)
class InProcess:
    """Runs each task at once, on all the threads."""

    threads: int

    def start(self, task: Callable[..., Any], *arguments: object) -> Pending:
        return task(*arguments)

    def split(self, results: int, task: Callable[..., Any], *arguments: object) -> list[Pending]:
        return list(task(*arguments))

    def share(self, value: object) -> Pending:
        return value

    def fetch(self, pending: Pending) -> Any:
        return pending

    def wait(self, pending: list[Pending]) -> None:
        pass

    def block_size(self, users: int) -> int:
        return users

    def index_parts(self, components: int) -> int:
        return 1

    def stream[R](
        self, task: Callable[[Any, Ints], Iterator[R]], work: Iterable[tuple[Pending, Ints]]
    ) -> Iterator[R]:
        for value, rows in work:
            yield from task(value, rows)
