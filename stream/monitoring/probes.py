"""/metrics, /healthz and /readyz for a role that runs without `serve`."""

import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stream.monitoring.access import Gate, listen, url_of
from stream.monitoring.health import HealthMonitor, liveness, readiness
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.metrics import CONTENT_TYPE, Metrics
from stream.settings import Settings

log = logging.getLogger(__name__)


def serve_probes(settings: Settings, port: int, heartbeat: Heartbeat) -> None:
    """Answer in the background for as long as the process lives."""
    listener, monitor = (
        listen(settings, port, "--metrics-port"),
        HealthMonitor(settings, [heartbeat]),
    )
    gate, metrics = Gate.of(settings, listener), Metrics(monitor)
    checks = {
        "/healthz": lambda: liveness([heartbeat]),
        "/readyz": lambda: readiness(monitor.snapshot()),
    }

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            denial = gate.check(self.headers.get("Host", ""), self.headers.get("Authorization", ""))
            if path in checks:
                verdict = checks[path]().withheld() if denial else checks[path]()
                self.reply(verdict.status_code, "application/json", verdict.model_dump_json())
            elif denial:
                self.reply(denial.status, "text/plain", denial.reason)
            elif path == "/metrics":
                self.reply(200, CONTENT_TYPE, metrics.text().decode())
            else:
                self.reply(404, "text/plain", "This port has /metrics, /healthz and /readyz.")

        def reply(self, status: int, content_type: str, body: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
    url = url_of(listener)
    log.info("Metrics and health checks are at %s", url, extra={"fields": {"url": url}})
