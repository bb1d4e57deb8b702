"""The application: the API, the metrics and health checks, and the dashboard's files."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream.errors import StreamError
from stream.monitoring.access import Gate
from stream.monitoring.health import HealthMonitor, Verdict, liveness, readiness
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.metrics import CONTENT_TYPE, Metrics
from stream.settings import Settings
from stream.store.connection import Store
from stream.web.service import service_routes
from stream.web.users import user_routes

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
_STATIC = Path(__file__).with_name("static")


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


def build_app(settings: Settings, gate: Gate, heartbeats: Sequence[Heartbeat]) -> Guard:
    store, monitor = Store(settings), HealthMonitor(settings, heartbeats)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(store), closing(monitor):
            yield

    # FastAPI's pages of documentation would load their scripts from another site.
    app = FastAPI(
        title="signal-stream",
        summary="Similar users, recommendations and profiles. Read-only.",
        version=version("signal-stream"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(user_routes(store), prefix="/api")
    app.include_router(service_routes(store, monitor), prefix="/api")
    app.include_router(_probe_routes(monitor))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(StreamError)
    async def unavailable(_: Request, error: StreamError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})

    return Guard(app, gate)


def _probe_routes(monitor: HealthMonitor) -> APIRouter:
    routes, exported = APIRouter(tags=["operating"]), Metrics(monitor)

    def answer(verdict: Verdict, request: Request, response: Response) -> Verdict:
        response.status_code = verdict.status_code
        return verdict.withheld() if request.scope["denied"] else verdict

    # Takes no thread, since requests to a hanging Redis can hold them all.
    @routes.get("/healthz", responses={503: {"model": Verdict}})
    async def healthz(request: Request, response: Response) -> Verdict:
        """Fails if a role's loop is stuck, but not because Kafka or Redis is down."""
        return answer(liveness(monitor.heartbeats), request, response)

    @routes.get("/readyz", responses={503: {"model": Verdict}})
    async def readyz(request: Request, response: Response) -> Verdict:
        """Fails while a role or `serve` is waiting, and says for what."""
        return answer(readiness(await asyncio.to_thread(monitor.snapshot)), request, response)

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(await asyncio.to_thread(exported.text), media_type=CONTENT_TYPE)

    return routes
