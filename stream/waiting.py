"""Waiting in the main thread for a signal."""

import threading


def wait_for_stop(stop: threading.Event | None = None) -> None:
    """Until `stop` is set or a signal's handler raises.

    The kernel may hand a signal to any thread, as it does when a suspended process resumes. Python
    then runs the handler only once the main thread wakes, so that must not sleep for good.
    """
    stop = stop or threading.Event()
    while not stop.wait(0.2):
        pass
