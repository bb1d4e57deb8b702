"""Every Prometheus metric, declared once. The table in docs/monitoring.md is made from these.

The service's own are read from Kafka and Redis at each scrape, so every process reports the same
values, and the counters outlive restarts. Those of live answers and requests are one copy's.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from stream.monitoring.health import HealthMonitor, HealthSnapshot, LiveHealth, diagnosis
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.problems import KINDS
from stream.monitoring.status import Status
from stream.timeline.progress import Refreshed

PREFIX = "signal_stream_"
REQUESTS, REQUESTS_MEANING = f"{PREFIX}request_seconds", "API requests to this copy, by their time."
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metric[T](NamedTuple):
    name: str
    meaning: str
    # By the label's value if there is a label. None leaves the metric out.
    read: Callable[[T], float | Mapping[str, float] | None]
    label: str = ""

    @property
    def kind(self) -> Literal["counter", "gauge"]:
        return "counter" if self.name.endswith("_total") else "gauge"


def _by_role(read: Callable[[Heartbeat], float]) -> Callable[[HealthSnapshot], dict[str, float]]:
    return lambda health: {heartbeat.role: read(heartbeat) for heartbeat in health.heartbeats}


def _by_kind(health: HealthSnapshot) -> dict[str, float]:
    found = {problem.kind for problem in diagnosis(health).problems}
    return {kind: kind in found for kind in KINDS}


def _unix(rfc3339: str | None) -> float | None:
    return None if rfc3339 is None else datetime.fromisoformat(rfc3339).timestamp()


# fmt: off
_OF_HEALTH: list[Metric[HealthSnapshot]] = [
    Metric("problem", "1 while /api/status lists a problem of this kind.", _by_kind, "kind"),
    Metric("server_up", "1 if Kafka or Redis answers this process.",
           lambda s: {server: server not in s.faults for server in ("kafka", "redis")}, "server"),
    Metric("role_ready", "1 if a role of this process is at work, 0 while it waits.",
           _by_role(lambda heartbeat: not heartbeat.waiting_for), "role"),
    Metric("role_stuck", "1 if the role's loop has paused for longer than --stuck-after allows.",
           _by_role(lambda heartbeat: heartbeat.stuck), "role"),
    Metric("role_outages_total", "Times that the role lost a server and began again.",
           _by_role(lambda heartbeat: heartbeat.outages), "role"),
    Metric("dead_letters_total", "Records written to the dead-letter topic, by ingest or enrich.",
           lambda s: s.dead_letters),
]
_OF_STATUS: list[Metric[Status]] = [
    Metric("records_total", "Records read, each under one outcome.",
           lambda s: s.records, "outcome"),
    Metric("missed_offsets_total", "Offsets that Kafka deleted before they were read.",
           lambda s: s.missed),
    Metric("lag_offsets", "Offsets of an input partition that are not counted yet.",
           lambda s: s.lag_by_partition, "partition"),
    Metric("time_seconds", "The stream's time, as a Unix time.", lambda s: _unix(s.stream_time)),
    Metric("delay_seconds", "How far the stream's time is behind the wall clock.",
           lambda s: s.stream_delay_seconds),
    Metric("next_close_seconds", "Stream time left until the next close; 0 while one is due.",
           lambda s: s.next_close.seconds),
    Metric("lists_age_seconds", "Time since the lists were last refreshed or found up to date.",
           lambda s: s.lists_age_seconds),
    Metric("leader", "1 if a copy of refresh holds the lease.", lambda s: s.leader is not None),
    Metric("catalogue_items", "Items of the catalogue: the publisher's, withdrawn ones, enrich's.",
           lambda s: s.catalogue.model_dump(include={"items", "withdrawn", "articles"}), "kind"),
    Metric("catalogue_rejected", "Bad records of the catalogue that no sound one has replaced.",
           lambda s: s.catalogue.rejected),
    Metric("sealed_components", "Components in sealed blocks.", lambda s: s.sealed_components),
    Metric("redis_memory_bytes", "Memory that Redis uses, where it allows INFO.",
           lambda s: s.redis_memory_bytes),
]
_OF_REFRESH: list[Metric[Refreshed]] = [
    Metric("refresh_age_seconds", "Time since the last refresh ended.",
           lambda r: time.time() - r.finished_at),
    Metric("refresh_stage_seconds", "Time that each stage of the last refresh took.",
           lambda r: r.stages, "stage"),
    Metric("revision", "The last refresh's revision.", lambda r: r.revision),
    Metric("users", "Users in the last refresh's window.", lambda r: r.users),
    Metric("concepts", "Concepts that took part in it.", lambda r: r.concepts),
    Metric("components", "Components that took part in it.", lambda r: r.components),
    Metric("lists_published_total", "Lists of similar users published.", lambda r: r.lists_total),
    Metric("search_recall", "With --search fast, the part of a sample's exact lists found.",
           lambda r: r.recall),
    Metric("view_bytes", "Size of the serving view.", lambda r: r.view_bytes),
]
_OF_LIVE: list[Metric[LiveHealth]] = [
    Metric("live_ready", "1 if this copy of serve gives live answers.",
           lambda live: not live.waiting_for),
    Metric("live_lag_seconds", "How far its live answers are behind Redis: the age of `as_of`.",
           lambda live: live.lag),
    Metric("live_builds_total", "Times that it has made its ranker afresh.",
           lambda live: live.builds),
]
_EVERY = Metric[float]("every_seconds", "The setting --every.", lambda s: s)
# fmt: on

METRICS: tuple[Metric[Any], ...] = (*_OF_HEALTH, *_OF_STATUS, *_OF_REFRESH, *_OF_LIVE, _EVERY)


class Metrics:
    def __init__(self, monitor: HealthMonitor, *more: Collector) -> None:
        self._monitor = monitor
        self._registry = CollectorRegistry()
        for collector in (self, *more):
            self._registry.register(collector)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Family]:
        """What cannot be read is left out, never reported as zero."""
        health = self._monitor.snapshot()
        yield from self._families(_OF_HEALTH, health)
        yield from self._families([_EVERY], self._monitor.settings.every)
        if health.live:
            yield from self._families(_OF_LIVE, health.live)
        if status := health.status:
            yield from self._families(_OF_STATUS, status)
            if status.last_refresh:
                yield from self._families(_OF_REFRESH, status.last_refresh)

    def _families[T](self, metrics: list[Metric[T]], source: T) -> Iterator[Family]:
        for metric in metrics:
            if (read := metric.read(source)) is None:
                continue
            kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
            labels = ["name", metric.label] if metric.label else ["name"]
            family = kind(PREFIX + metric.name, metric.meaning, labels=labels)
            for label, value in (read if isinstance(read, Mapping) else {"": read}).items():
                family.add_metric([self._monitor.settings.name, label][: len(labels)], value)
            yield family


def docs_table() -> str:
    rows = [("metric", "type", "label", "meaning"), ("---",) * 4]
    rows += [(f"`{PREFIX}{m.name}`", m.kind, m.label, m.meaning) for m in METRICS]
    rows.append((f"`{REQUESTS}`", "histogram", "route, status", REQUESTS_MEANING))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    print(docs_table(), end="")
