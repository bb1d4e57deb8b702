"""Work spread over plain threads: NumPy, Arrow and the kernels all release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> list[Result]:
    """`work` for each task, in order. An error or an interrupt cancels the tasks not yet begun."""
    return list(from_threads(work, tasks, threads))


def from_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """As `in_threads`, but each result is handed over when it is ready, and is not kept."""
    if threads == 1 or len(tasks) < 2:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads, thread_name_prefix="model") as pool:
        yield from pool.map(work, tasks)


def blocks(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
