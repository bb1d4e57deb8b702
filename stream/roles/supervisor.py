"""`run`: every role in a process of its own, started again if it dies."""

import logging
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from multiprocessing.process import BaseProcess

from stream.collecting import collect_by_the_clock
from stream.errors import StreamError
from stream.roles.logs import configure_logs
from stream.roles.process import run_role
from stream.roles.pulse import Pulse
from stream.settings import Settings

log = logging.getLogger(__name__)

_LOOPS = ("ingest", "refresh")
_RESTART_AFTER = 1.0
_SECONDS_TO_FINISH = 8


def be_role(name: str, settings: Settings, pulse: Pulse | None = None) -> None:
    """Run the role of that name in this process. Only its own code is imported."""
    run_role(getattr(import_module(f"stream.roles.{name}"), name), settings, pulse)


def supervise(
    settings: Settings,
    stop: threading.Event,
    serve: Callable[[Sequence[Pulse]], None],
    level: int = logging.INFO,
) -> None:
    """Returns once `stop` is set and the roles have ended. They also end if this process dies.

    `serve` is called in its process with the other roles' pulses, and reports their health.
    """
    pulses = [Pulse(name, settings) for name in _LOOPS]
    jobs = {pulse.role: partial(be_role, pulse.role, settings, pulse) for pulse in pulses}
    jobs["serve"] = partial(serve, pulses)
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
        deadline = time.monotonic() + _SECONDS_TO_FINISH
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
