"""Counting and timing the API's requests."""

import time
from collections.abc import Iterable

from prometheus_client import Histogram
from prometheus_client.core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream.monitoring.metrics import REQUESTS, REQUESTS_MEANING

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class RequestTimes:
    """By the name of the route, since a path may have a user in it."""

    def __init__(self, name: str) -> None:
        self._name, labels = name, ["name", "route", "status"]
        self._times = Histogram(REQUESTS, REQUESTS_MEANING, labels, registry=None, buckets=_BUCKETS)

    def collect(self) -> Iterable[Metric]:
        for family in self._times.collect():
            family.samples = [one for one in family.samples if not one.name.endswith("_created")]
            yield family

    def measuring(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            began, status = time.perf_counter(), 500

            async def noting_status(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting_status)
            finally:
                if "route" in scope and scope["path"].startswith("/api/"):
                    times = self._times.labels(self._name, scope["route"].name, status)
                    times.observe(time.perf_counter() - began)

        return measured
