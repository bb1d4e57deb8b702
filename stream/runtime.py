"""What every process needs: garbage collection, waiting for a signal, and timing a stage."""

import atexit
import ctypes
import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

_SECONDS_BY_GENERATION = (1, 8, 64)
_M_MMAP_THRESHOLD = -3


def collect_by_the_clock() -> None:
    """Collect garbage at fixed times. Call once, as a process starts.

    The number of objects made says little here. Decoding makes very many, with no cycles, which
    the collector would keep scanning in vain. kafka-python makes few, but leaves whole fetches in
    cycles.
    """
    gc.set_threshold(200_000)
    threading.Thread(target=_collect, name="collector", daemon=True).start()
    # The last pass, over all that the libraries made, would be a quarter of a small replay's time.
    atexit.register(gc.freeze)


def _collect() -> None:
    for second in count(1):
        time.sleep(1)
        gc.collect(sum(second % every == 0 for every in _SECONDS_BY_GENERATION) - 1)


def return_large_arrays() -> None:
    """Have glibc give back the memory of freed arrays. It would keep those of up to 32 MiB."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**21)


def return_free_memory() -> None:
    """Have glibc give back the free pages between small arrays too."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def wait_for_stop(stop: threading.Event | None = None) -> None:
    """Until `stop` is set or a signal's handler raises.

    The kernel may hand a signal to any thread, as it does when a suspended process resumes. Python
    then runs the handler only once the main thread wakes, so that must not sleep for good.
    """
    stop = stop or threading.Event()
    while not stop.wait(0.2):
        pass


@contextmanager
def timed(stages: dict[str, float], name: str) -> Iterator[None]:
    """Add the wall seconds of a block to those of a stage."""
    began = time.perf_counter()
    yield
    stages[name] = stages.get(name, 0) + time.perf_counter() - began
