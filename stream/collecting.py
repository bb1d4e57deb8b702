"""Garbage collection by the clock, since the number of objects made says little here.

Decoding makes very many, with no cycles, which the collector would keep scanning in vain.
kafka-python makes few, but leaves whole fetches in cycles.
"""

import atexit
import gc
import threading
import time
from itertools import count

_SECONDS_BY_GENERATION = (1, 8, 64)


def collect_by_the_clock() -> None:
    """Call once, as a process starts."""
    gc.set_threshold(200_000)
    threading.Thread(target=_collect, name="collector", daemon=True).start()
    # The last pass, over all that the libraries made, would be a quarter of a small replay's time.
    atexit.register(gc.freeze)


def _collect() -> None:
    for second in count(1):
        time.sleep(1)
        gc.collect(sum(second % every == 0 for every in _SECONDS_BY_GENERATION) - 1)
