"""Events counted per CPU-second of the client and Redis together, from one filled topic."""

import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import redis

from benchmarks.processes import OURS, cpu_seconds, running, wait_for
from stream.local.redis import RedisServer
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.sealing import Sealer
from stream.store.state import read_state

PEERS = {
    "Quix Streams, pipelined HINCRBY sink": "pipeline",
    "Quix Streams, Lua sink": "script",
    "bare kafka-python poll loop": "poll",
}


class Cost(NamedTuple):
    events: int
    client: float
    redis: float

    @property
    def rate(self) -> float:
        return self.events / (self.client + self.redis)


def ours(kafka: str, events: int, *, sealing: bool = False) -> Cost:
    """With `sealing`, this process seals as refresh does, and its time is added to the client's."""
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        command = [*OURS, "ingest", "--kafka", kafka, "--redis", server.url]
        with closing(Store(Settings(redis=server.url))) as store:
            sealer, began = Sealer(store), time.process_time()

            def counted() -> int:
                state = read_state(store)
                if sealing:
                    sealer.seal_due(state, 0, everything=state.total("counted") == events)
                return state.total("counted")

            cost = _measure(server, command, counted, events)
    return cost._replace(client=cost.client + sealing * (time.process_time() - began))


def peer(way: str, kafka: str, events: int) -> Cost:
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        command = ["-m", "benchmarks.peer_ingest", way, kafka, server.url, Settings().events]
        with redis.Redis.from_url(server.url) as client:
            return _measure(server, command, lambda: int(client.get("peer:events") or 0), events)


def _measure(
    server: RedisServer, command: list[str], counted: Callable[[], int], events: int
) -> Cost:
    """Start-up is included. Each contender has a new Redis, with the append-only file on."""
    with running(*command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: counted() >= events, process, pause=0.25)
        used = cpu_seconds(process.pid), cpu_seconds(server.pid)
    if counted() != events:
        raise RuntimeError(f"{command} counted {counted()} of {events} events")
    return Cost(events, *used)
