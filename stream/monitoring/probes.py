"""/metrics, /healthz and /readyz: part of `serve`, and on a port of their own for a lone role."""

import asyncio
import logging
import threading

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client.registry import Collector

from stream.monitoring.access import listen, url_of
from stream.monitoring.health import HealthMonitor, Verdict, liveness, readiness
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.http import HttpServer
from stream.monitoring.metrics import CONTENT_TYPE, Metrics
from stream.settings import Settings

log = logging.getLogger(__name__)


def serve_probes(settings: Settings, port: int, heartbeat: Heartbeat) -> None:
    """Answer in the background for as long as the process lives."""
    listener, app = listen(settings, port, "--metrics-port"), FastAPI(openapi_url=None)
    app.include_router(probe_routes(HealthMonitor(settings, [heartbeat])))
    HttpServer(app, settings, listener, threading.Event())
    url = url_of(listener)
    log.info("Metrics and health checks are at %s", url, extra={"fields": {"url": url}})


def probe_routes(monitor: HealthMonitor, *more: Collector) -> APIRouter:
    routes, exported = APIRouter(tags=["operating"]), Metrics(monitor, *more)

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
