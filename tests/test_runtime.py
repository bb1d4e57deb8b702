import subprocess
import sys

SCRIPT = """
import threading, weakref
from stream.runtime import collect_by_the_clock

collect_by_the_clock()
cycle, freed = lambda: None, threading.Event()
cycle.itself = cycle
weakref.finalize(cycle, freed.set)
del cycle
print(freed.wait(30))
"""


def test_cycle_is_freed_although_few_objects_are_made():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "True\n"
