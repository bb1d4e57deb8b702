"""The application: the API, the metrics and health checks, and the dashboard's files."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from stream.errors import StreamError
from stream.roles.access import Gate
from stream.roles.health import Verdict, liveness, readiness
from stream.roles.metrics import CONTENT_TYPE, Metrics
from stream.roles.pulse import Pulse
from stream.roles.watch import Watch
from stream.settings import Settings
from stream.store.connection import Store
from stream.web.guard import Guard
from stream.web.service import service_routes
from stream.web.users import user_routes

_STATIC = Path(__file__).with_name("static")


def build_app(settings: Settings, gate: Gate, pulses: Sequence[Pulse]) -> Guard:
    store, watch = Store(settings), Watch(settings, pulses)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(store), closing(watch):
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
    app.include_router(service_routes(store, watch), prefix="/api")
    app.include_router(_probe_routes(watch))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(StreamError)
    async def unavailable(_: Request, error: StreamError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})

    return Guard(app, gate)


def _probe_routes(watch: Watch) -> APIRouter:
    routes, exported = APIRouter(tags=["operating"]), Metrics(watch)

    def answer(verdict: Verdict, request: Request, response: Response) -> Verdict:
        response.status_code = verdict.status_code
        return verdict.withheld() if request.scope["denied"] else verdict

    # Takes no thread, since requests to a hanging Redis can hold them all.
    @routes.get("/healthz", responses={503: {"model": Verdict}})
    async def healthz(request: Request, response: Response) -> Verdict:
        """Fails if a role's loop is stuck, but not because Kafka or Redis is down."""
        return answer(liveness(watch.pulses), request, response)

    @routes.get("/readyz", responses={503: {"model": Verdict}})
    async def readyz(request: Request, response: Response) -> Verdict:
        """Fails while a role or `serve` is waiting, and says for what."""
        return answer(readiness(await asyncio.to_thread(watch.look)), request, response)

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(await asyncio.to_thread(exported.text), media_type=CONTENT_TYPE)

    return routes
