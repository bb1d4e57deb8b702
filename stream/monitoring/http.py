"""What every HTTP port shares: the check of host and token, the headers, and the server."""

import logging
import socket
import threading

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream.monitoring.access import Gate
from stream.settings import Settings

# An orchestrator asks these by address and with no token. They then tell only yes or no.
_PROBES = ("/healthz", "/readyz")
# The dashboard's files hold no data, and are needed to ask for the token.
_FILES = "/static/"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    # Nor should a browser or a proxy keep what a `forget` has erased.
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "")
        if path == "/" or path.startswith(_FILES):
            denial = self._gate.check_host(host)
        else:
            denial = self._gate.check(host, headers.get("authorization", ""))
        scope["denied"], app = denial is not None, self._app
        if denial and path not in _PROBES:
            challenge = {"WWW-Authenticate": "Bearer"} if denial.status == 401 else None
            app = JSONResponse({"detail": denial.reason}, denial.status, challenge)
        await app(scope, receive, send_with_headers)


class HttpServer:
    """Answers in a thread of its own, and sets `ended` when that ends."""

    def __init__(
        self, app: ASGIApp, settings: Settings, listener: socket.socket, ended: threading.Event
    ) -> None:
        guarded = Guard(app, Gate.of(settings, listener))
        # No access log: it would keep the names of users who are later forgotten.
        config = uvicorn.Config(
            guarded, log_config=None, access_log=False, server_header=False, ws="none"
        )
        logging.getLogger("uvicorn").handlers = logging.getLogger("stream").handlers
        self._server = uvicorn.Server(config)

        def work() -> None:
            try:
                self._server.run([listener])
            finally:
                ended.set()

        self._thread = threading.Thread(target=work, name="http", daemon=True)
        self._thread.start()

    def stop(self, seconds: float) -> bool:
        """Returns whether every request was answered in that time."""
        self._server.should_exit = True
        self._thread.join(seconds)
        return not self._thread.is_alive()
