"""The routes about the service as a whole."""

import asyncio
import time

from fastapi import APIRouter

from stream.monitoring.health import HealthMonitor, diagnosis
from stream.monitoring.problems import Diagnosis
from stream.monitoring.status import Status
from stream.store.connection import Store


class Overview(Diagnosis):
    # The server's clock, as a Unix time.
    now: float
    interval_seconds: int
    # None while Redis does not answer.
    status: Status | None
    # Records written to the dead-letter topic; None while Kafka does not answer.
    dead_letters: int | None


def service_routes(store: Store, monitor: HealthMonitor) -> APIRouter:
    routes, settings = APIRouter(tags=["service"]), store.settings

    @routes.get("/status")
    async def status() -> Overview:
        """How the service is doing, and what is wrong. Answers in an outage too."""
        health = await asyncio.to_thread(monitor.snapshot)
        return Overview(
            **dict(diagnosis(health)),
            now=time.time(),
            interval_seconds=settings.interval,
            status=health.status,
            dead_letters=health.dead_letters,
        )

    return routes
