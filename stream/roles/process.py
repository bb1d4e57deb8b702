"""A role as a process: it waits out outages, and ends promptly when told to."""

import logging
import multiprocessing
import os
import random
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.roles.pulse import Pulse, WatchedStop
from stream.settings import Settings
from stream.store.connection import Store
from stream.waiting import wait_for_stop

log = logging.getLogger(__name__)

Role = Callable[[Store, Topics, threading.Event], None]

_FIRST_DELAY, _LONGEST_DELAY = 0.25, 5.0
_SECONDS_TO_FINISH = 6


def keep_running(
    role: Role, settings: Settings, stop: threading.Event, pulse: Pulse | None = None
) -> None:
    """Run a role until `stop` is set, starting it again with fresh clients after each outage."""
    delay, pulse = _FIRST_DELAY, pulse or Pulse(_name(role), settings)
    while not stop.is_set():
        began = time.monotonic()
        try:
            with closing(Store(settings)) as store, closing(Topics(settings)) as topics:
                role(store, topics, WatchedStop(stop, pulse))
        except UnavailableError as error:
            recovered = time.monotonic() - began > 2 * _LONGEST_DELAY
            delay = _FIRST_DELAY if recovered else min(2 * delay, _LONGEST_DELAY)
            pulse.note_outage(error)
            log.warning("%s Trying again shortly", error)
            stop.wait(delay * random.uniform(0.5, 1))


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set, as does the end of a supervising process."""
    stop = threading.Event()

    def request(*_: object) -> None:
        # The handler may have interrupted a wait that holds the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: request(parent.join()), daemon=True).start()  # type: ignore[func-returns-value]
    return stop


def run_role(role: Role, settings: Settings, pulse: Pulse | None = None) -> None:
    """Be this role until told to stop. A role is safe to end at any instant, so none may linger.

    A `pulse` is the supervisor's, and `serve` reports on it. Without one the role is on its own.
    """
    if pulse is None:
        pulse = Pulse(_name(role), settings)
        if settings.metrics_port is not None:
            from stream.roles.probes import serve_probes

            serve_probes(settings, settings.metrics_port, pulse)
    pulse.wait_for("its start")
    stop, outcome = stop_on_signals(), Future[None]()

    def work() -> None:
        try:
            keep_running(role, settings, stop, pulse)
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)
        stop.set()

    worker = threading.Thread(target=work, name="role", daemon=True)
    worker.start()
    log.info("Running")
    wait_for_stop(stop)
    worker.join(_SECONDS_TO_FINISH)
    if worker.is_alive():
        log.warning("Stopped in the middle of a step, which the next start will do again")
        os._exit(0)
    outcome.result()
    log.info("Stopped")


def _name(role: Role) -> str:
    return (role.func if isinstance(role, partial) else role).__name__
