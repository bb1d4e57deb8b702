"""The application: the API, the metrics and health checks, and the dashboard's files."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from stream.errors import StreamError
from stream.live.answers import Live
from stream.live.updater import kept_current
from stream.monitoring.health import HealthMonitor
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.probes import probe_routes
from stream.monitoring.requests import RequestTimes
from stream.settings import Settings
from stream.store.connection import Store
from stream.web.dead_letters import dead_letter_routes
from stream.web.items import item_routes
from stream.web.sections import section_routes
from stream.web.service import service_routes
from stream.web.users import user_routes

_STATIC = Path(__file__).with_name("static")


def build_app(settings: Settings, heartbeats: Sequence[Heartbeat]) -> FastAPI:
    store, live = Store(settings), Live()
    monitor = HealthMonitor(settings, heartbeats, live.health)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(store), closing(monitor), kept_current(live, settings):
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
    app.include_router(item_routes(store, live), prefix="/api")
    app.include_router(section_routes(live), prefix="/api")
    app.include_router(user_routes(store, live), prefix="/api")
    app.include_router(service_routes(store, monitor), prefix="/api")
    app.include_router(dead_letter_routes(monitor), prefix="/api")
    app.include_router(probe_routes(monitor, requests := RequestTimes(settings.name)))
    app.add_middleware(requests.measuring)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(StreamError)
    async def unavailable(_: Request, error: StreamError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})

    return app
