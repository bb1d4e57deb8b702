"""Events counted per CPU-second of the client and Redis together, from one filled topic."""

import math
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow as pa
import redis

from benchmarks.processes import OURS, cpu_seconds, running, wait_for
from stream.local.redis import RedisServer
from stream.pipeline.vocabulary import number_arrays
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.sealing import Sealer
from stream.store.state import read_state

PEERS = {
    "a bare confluent-kafka consumer with a Lua sink": "confluent",
    "Quix Streams with a Lua sink": "script",
    "Quix Streams with a pipelined HINCRBY sink": "pipeline",
    "a bare kafka-python poll loop": "poll",
}
# A peer is judged on what it has counted by then, when its hashes are still small and quick.
PEER_SECONDS = 60


class Cost(NamedTuple):
    """In CPU-seconds."""

    events: int
    client: float
    redis: float
    sealing: float = 0

    @property
    def rate(self) -> float:
        return self.events / (self.client + self.redis + self.sealing)


def ours(kafka: str, events: int) -> Cost:
    """This process seals as refresh does, down to the last event."""
    number_arrays([pa.array(["a", "b"])])  # compiles or loads, as refresh does when it starts
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        command = [*OURS, "ingest", "--kafka", kafka, "--redis", server.url]
        with closing(Store(Settings(redis=server.url))) as store:
            sealer, began = Sealer(store), time.process_time()

            def counted() -> int:
                state = read_state(store)
                sealer.seal_due(state, 0, everything=state.total("counted") == events)
                return state.total("counted")

            cost = _measure(server, command, counted, events, math.inf)
    return cost._replace(sealing=time.process_time() - began)


def peer(way: str, kafka: str, events: int) -> Cost:
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        command = ["-m", "benchmarks.peer_ingest", way, kafka, server.url, Settings().events]
        with redis.Redis.from_url(server.url) as client:

            def counted() -> int:
                return int(client.get("peer:events") or 0)

            return _measure(server, command, counted, events, PEER_SECONDS)


def _measure(
    server: RedisServer, command: list[str], counted: Callable[[], int], events: int, limit: float
) -> Cost:
    """Start-up is included. Each contender has a new Redis, with the append-only file on."""
    with running(*command, stderr=subprocess.DEVNULL) as process:

        def used() -> tuple[float, float]:
            return cpu_seconds(process.pid), cpu_seconds(server.pid)

        wait_for(lambda: counted() >= events or sum(used()) > limit, process, pause=0.2)
        seconds = used()
        cost = Cost(counted(), *seconds)
    if cost.events > events:
        raise RuntimeError(f"{command} counted {cost.events} of {events} events")
    return cost
