"""`serve` as a process."""

import logging
import os
import socket
import sys
from collections.abc import Sequence

from stream.monitoring.access import url_of
from stream.monitoring.heartbeat import Heartbeat
from stream.roles.supervisor import stop_on_signals
from stream.runtime import return_large_arrays, wait_for_stop
from stream.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 3


def serve_on(listener: socket.socket, settings: Settings, heartbeats: Sequence[Heartbeat]) -> None:
    """Answer until told to stop. `heartbeats` are those of the roles that run beside this one."""
    stop = stop_on_signals()
    # These take a second to import, which the supervisor and `--help` should not pay.
    from stream.monitoring.http import HttpServer
    from stream.web.app import build_app

    # A request gives up the GIL several times, and the follower may each time keep it this long.
    sys.setswitchinterval(0.0005)
    return_large_arrays()
    server = HttpServer(build_app(settings, heartbeats), settings, listener, stop)
    url = url_of(listener)
    log.info("The dashboard is at %s", url, extra={"fields": {"url": url}})
    wait_for_stop(stop)
    if not server.stop(_SECONDS_TO_FINISH):
        log.warning("Stopped with requests unanswered")
        os._exit(0)
    log.info("Stopped")
