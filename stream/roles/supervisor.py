"""Running a role as a process that waits out outages, and `run`, which supervises them all."""

import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from importlib import import_module
from multiprocessing.process import BaseProcess

from stream.broker.topics import Topics
from stream.errors import StreamError, UnavailableError
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.logs import configure_logs
from stream.runtime import collect_by_the_clock, wait_for_stop
from stream.settings import Settings
from stream.store.connection import Store

log = logging.getLogger(__name__)

type Role = Callable[[Store, Topics, threading.Event, Heartbeat], None]

_FIRST_DELAY, _LONGEST_DELAY = 0.25, 5.0
_SECONDS_TO_FINISH = 6
_LOOPS = ("ingest", "refresh")
_RESTART_AFTER = 1.0
_SECONDS_FOR_CHILDREN = 8
# A refresh fills every core, and under `run` requests would queue behind it.
_REFRESH_NICENESS = 10


def keep_running(
    role: Role, settings: Settings, stop: threading.Event, heartbeat: Heartbeat | None = None
) -> None:
    """Run a role until `stop` is set, starting it again with fresh clients after each outage."""
    delay, heartbeat = _FIRST_DELAY, heartbeat or Heartbeat(_name(role), settings)
    while not stop.is_set():
        began = time.monotonic()
        try:
            with closing(Store(settings)) as store, closing(Topics(settings)) as topics:
                role(store, topics, stop, heartbeat)
        except UnavailableError as error:
            recovered = time.monotonic() - began > 2 * _LONGEST_DELAY
            delay = _FIRST_DELAY if recovered else min(2 * delay, _LONGEST_DELAY)
            heartbeat.note_outage(error)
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


def run_role(role: Role, settings: Settings, heartbeat: Heartbeat | None = None) -> None:
    """Be this role until told to stop. A role is safe to end at any instant, so none may linger.

    A `heartbeat` is the supervisor's, and `serve` reports on it. Without one the role runs alone.
    """
    if heartbeat is None:
        heartbeat = Heartbeat(_name(role), settings)
        if settings.metrics_port is not None:
            from stream.monitoring.probes import serve_probes

            serve_probes(settings, settings.metrics_port, heartbeat)
    heartbeat.wait_for("its start")
    stop, outcome = stop_on_signals(), Future[None]()

    def work() -> None:
        try:
            keep_running(role, settings, stop, heartbeat)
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


def be_role(name: str, settings: Settings, heartbeat: Heartbeat | None = None) -> None:
    """Run the role of that name in this process. Only its own code is imported."""
    role = getattr(import_module(f"stream.roles.{name}"), name)
    if heartbeat and name == "refresh":
        os.nice(_REFRESH_NICENESS)
    run_role(role, settings, heartbeat)


def supervise(
    settings: Settings,
    stop: threading.Event,
    serve: Callable[[Sequence[Heartbeat]], None],
    level: int = logging.INFO,
) -> None:
    """Returns once `stop` is set and the roles have ended. They also end if this process dies.

    `serve` is called in its process with the other roles' heartbeats, and reports their health.
    """
    heartbeats = [Heartbeat(name, settings) for name in _LOOPS]
    jobs = {
        heartbeat.role: partial(be_role, heartbeat.role, settings, heartbeat)
        for heartbeat in heartbeats
    }
    jobs["serve"] = partial(serve, heartbeats)
    children = {name: _start(name, job, settings, level) for name, job in jobs.items()}
    try:
        while not stop.wait(_RESTART_AFTER):
            for name, child in children.items():
                if child.exitcode == os.EX_CONFIG:
                    raise StreamError(f"{name} cannot go on, for the reason given above.")
                if child.exitcode is not None:
                    log.error("%s ended with status %d. Starting it again", name, child.exitcode)
                    children[name] = _start(name, jobs[name], settings, level)
    finally:
        deadline = time.monotonic() + _SECONDS_FOR_CHILDREN
        for child in children.values():
            child.terminate()
        for child in children.values():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join()


def _start(name: str, job: Callable[[], None], settings: Settings, level: int) -> BaseProcess:
    spawn = multiprocessing.get_context("spawn")
    child = spawn.Process(target=_child, args=(name, job, settings, level), name=name)
    child.start()
    log.info("Started %s", name, extra={"fields": {"started": name, "pid": child.pid}})
    return child


def _child(name: str, job: Callable[[], None], settings: Settings, level: int) -> None:
    configure_logs(settings, name, level)
    collect_by_the_clock()
    try:
        job()
    except StreamError as error:
        log.critical("%s", error)
        sys.exit(os.EX_CONFIG)
