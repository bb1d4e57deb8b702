"""Whether the roles are alive and ready, answered promptly even in an outage."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from stream.broker.topics import Topics
from stream.errors import StreamError
from stream.monitoring.heartbeat import Heartbeat
from stream.monitoring.problems import Diagnosis, Problem, diagnose
from stream.monitoring.status import Inputs, Status, Stored, read_inputs, read_stored, status_of
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import check_format

_FRESH_FOR = 0.5
_PATIENCE = 2.0


class _Offsets(NamedTuple):
    inputs: Inputs
    dead_letters: int


class LiveHealth(NamedTuple):
    """Of the live answers of one copy of `serve`."""

    waiting_for: str
    lag: float | None  # in seconds; None until it has caught up
    builds: int


@dataclass(frozen=True)
class HealthSnapshot:
    status: Status | None  # None without Redis
    dead_letters: int | None  # None without Kafka
    faults: dict[str, str]  # by server, for those that do not answer
    heartbeats: Sequence[Heartbeat]
    live: LiveHealth | None = None  # None outside `serve`


class _CachedProbe[T]:
    """Asked by one thread at a time, whose answer all callers share."""

    def __init__(self, ask: Callable[[], T]) -> None:
        self._ask, self._lock = ask, threading.Lock()
        self._answer: Future[T] | None = None
        self._asked_at = 0.0

    def put(self) -> Future[T]:
        with self._lock:
            now = time.monotonic()
            if not self._answer or (self._answer.done() and now - self._asked_at > _FRESH_FOR):
                self._answer, self._asked_at = Future(), now
                threading.Thread(target=self._work, args=(self._answer,), daemon=True).start()
            return self._answer

    def _work(self, answer: Future[T]) -> None:
        try:
            answer.set_result(self._ask())
        except Exception as error:
            answer.set_exception(error)


class HealthMonitor:
    """Safe for any number of threads. It connects on first use, and again after a failure."""

    def __init__(
        self,
        settings: Settings,
        heartbeats: Sequence[Heartbeat],
        live: Callable[[], LiveHealth | None] = lambda: None,
    ) -> None:
        self.settings, self.heartbeats, self._live = settings, heartbeats, live
        self._store = Store(settings)
        self._topics: Topics | None = None
        self._kafka = _CachedProbe(self._read_offsets)
        self._redis = _CachedProbe(self._read_store)

    def close(self) -> None:
        self._store.close()
        if self._topics:
            self._topics.close()

    def snapshot(self) -> HealthSnapshot:
        """Takes two seconds at most."""
        kafka, redis = self._kafka.put(), self._redis.put()
        deadline = time.monotonic() + _PATIENCE
        faults: dict[str, str] = {}

        def answer[T](server: str, address: str, pending: Future[T]) -> T | None:
            try:
                return pending.result(max(deadline - time.monotonic(), 0))
            except TimeoutError:
                faults[server.lower()] = f"{server} at {address} does not answer."
            except StreamError as error:
                faults[server.lower()] = str(error)
            return None

        stored: Stored | None = answer("Redis", self.settings.redis_address, redis)
        offsets = answer("Kafka", self.settings.kafka, kafka)
        inputs, dead_letters = offsets or (None, None)
        status = status_of(self.settings, stored, inputs) if stored else None
        return HealthSnapshot(status, dead_letters, faults, self.heartbeats, self._live())

    def _read_store(self) -> Stored:
        # The store may have been made, or made again, since this process started.
        check_format(self._store)
        return read_stored(self._store)

    def _read_offsets(self) -> _Offsets:
        topics = self._topics = self._topics or Topics(self.settings)
        try:
            letters = topics.ends(self.settings.dead_letters).values()
            return _Offsets(read_inputs(topics), sum(end.offset for end in letters))
        except StreamError:
            self._topics = None
            topics.close()
            raise


class Verdict(BaseModel):
    ok: bool
    reasons: list[str]

    @property
    def status_code(self) -> int:
        return 200 if self.ok else 503

    def withheld(self) -> Verdict:
        """For a caller without the token: the reasons name servers."""
        return Verdict(ok=self.ok, reasons=[])


def liveness(heartbeats: Sequence[Heartbeat]) -> Verdict:
    """Asks no server, since a restart does not help against an outage."""
    stuck = [f"{p.role} has been stuck for {p.silence:,.0f} s." for p in heartbeats if p.stuck]
    return Verdict(ok=not stuck, reasons=stuck)


def readiness(health: HealthSnapshot) -> Verdict:
    """`serve` alone has no heartbeat, and needs only Redis."""
    needed = ("redis", "kafka") if health.heartbeats else ("redis",)
    faults = [health.faults[server] for server in needed if server in health.faults]
    waits = [f"{p.role} waits for {p.waiting_for}" for p in health.heartbeats if p.waiting_for]
    waits += filter(None, [health.live and health.live.waiting_for])
    reasons = [*liveness(health.heartbeats).reasons, *(faults or waits)]
    return Verdict(ok=not reasons, reasons=reasons)


def diagnosis(health: HealthSnapshot) -> Diagnosis:
    """What the stored status shows, and what only this process can tell."""
    faults = list(health.faults.values())
    waits = [reason for reason in readiness(health).reasons if reason not in faults]
    known = [Problem.of("server_down", fault) for fault in faults]
    return diagnose(health.status, [*known, *(Problem.of("not_ready", wait) for wait in waits)])
