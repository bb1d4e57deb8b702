"""`serve` as a process."""

import logging
import os
import socket
import threading
from collections.abc import Sequence

from stream.monitoring.access import Gate, url_of
from stream.monitoring.heartbeat import Heartbeat
from stream.roles.supervisor import stop_on_signals
from stream.runtime import wait_for_stop
from stream.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 3


def serve_on(listener: socket.socket, settings: Settings, heartbeats: Sequence[Heartbeat]) -> None:
    """Answer until told to stop. `heartbeats` are those of the roles that run beside this one."""
    stop = stop_on_signals()
    # These take a second to import, which the supervisor and `--help` should not pay.
    import uvicorn

    from stream.web.app import build_app

    app = build_app(settings, Gate.of(settings, listener), heartbeats)
    # No access log: it would keep the names of users who are later forgotten.
    config = uvicorn.Config(app, log_config=None, access_log=False, server_header=False, ws="none")
    logging.getLogger("uvicorn").handlers = logging.getLogger("stream").handlers
    server = uvicorn.Server(config)

    def work() -> None:
        try:
            server.run([listener])
        finally:
            stop.set()

    url, worker = url_of(listener), threading.Thread(target=work, name="http", daemon=True)
    worker.start()
    log.info("The dashboard is at %s", url, extra={"fields": {"url": url}})
    wait_for_stop(stop)
    server.should_exit = True
    worker.join(_SECONDS_TO_FINISH)
    if worker.is_alive():
        log.warning("Stopped with requests unanswered")
        os._exit(0)
    log.info("Stopped")
