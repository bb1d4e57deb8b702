"""How long the API takes to answer while events are being counted.

python -m benchmarks.serving EVENTS.jsonl
"""

import argparse
import json
import random
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count, cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import numpy as np

from benchmarks.processes import OURS, running, wait_for, wall_seconds
from stream.broker.writer import Writer
from stream.local.servers import local_servers
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.store.user_index import users_beginning

ROUTES = {"similar": 3000, "profile": 500}  # with the number of requests
_BATCHES_A_SECOND = 10


class Latency(NamedTuple):
    requests: int
    p50_ms: float
    p99_ms: float
    events_a_second: float  # counted meanwhile


def measure(settings: Settings, url: str, events: Path, rate: int = 5000) -> dict[str, Latency]:
    """One client asks a running service for random users, one request after another."""
    with closing(Store(settings)) as store, closing(HTTPConnection(urlsplit(url).netloc)) as http:
        users, found = users_beginning(store, "", 10**9), {}
        while not is_ready(http):
            time.sleep(0.1)
        with sending(store, events, rate):
            for route, requests in ROUTES.items():
                chosen = random.Random(route).choices(users, k=requests)
                paths = [f"/api/users/{quote(user, safe='')}/{route}" for user in chosen]
                found[route] = time_requests(store, http, paths)
        return found


@contextmanager
def sending(store: Store, events: Path, rate: int) -> Iterator[float]:
    """Another process sends `rate` new events a second: those of the file, over and over.

    They all have the newest event's time, which this yields, so that no interval closes.
    """
    state = read_state(store)
    moment, idle = state.newest[-1].time, state.total("counted")
    sender = get_context("spawn").Process(target=_send, args=(store.settings, events, moment, rate))
    sender.start()
    try:
        while read_state(store).total("counted") == idle and sender.is_alive():
            time.sleep(0.1)
        yield moment
    finally:
        sender.kill()
        sender.join()


def ask(http: HTTPConnection, path: str) -> bytes:
    try:
        http.request("GET", path)
        reply = http.getresponse()
    except ConnectionResetError, BrokenPipeError:  # the server closes an idle connection
        http.close()
        http.request("GET", path)
        reply = http.getresponse()
    body = reply.read()
    if reply.status != 200:
        raise RuntimeError(f"{path}: {body!r}")
    return body


def is_ready(http: HTTPConnection) -> bool:
    try:
        return bool(ask(http, "/readyz"))
    except RuntimeError, OSError:
        http.close()
        return False


def time_requests(store: Store, http: HTTPConnection, paths: Sequence[str]) -> Latency:
    before, seconds = read_state(store).total("counted"), []
    for path in paths:
        began = time.perf_counter()
        ask(http, path)
        seconds.append(time.perf_counter() - began)
    rate = (read_state(store).total("counted") - before) / sum(seconds)
    return Latency(len(seconds), *(1000 * np.percentile(seconds, [50, 99])).tolist(), rate)


def _send(settings: Settings, events: Path, moment: float, rate: int) -> None:
    def renewed(line: bytes) -> tuple[bytes, bytes, list[Any]]:
        event = json.loads(line) | {"time": moment, "id": random.getrandbits(63)}
        return str(event["user"]).encode(), json.dumps(event).encode(), []

    with events.open("rb") as file, closing(Writer(settings)) as writer:
        began, lines = time.monotonic(), cycle(file)
        for batch in count(1):
            writer.write(settings.events, map(renewed, islice(lines, rate // _BATCHES_A_SECOND)))
            time.sleep(max(began + batch / _BATCHES_A_SECOND - time.monotonic(), 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--rate", type=int, default=5000, help="events a second meanwhile")
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with local_servers() as servers:
        settings = Settings(kafka=servers.kafka.address, redis=servers.redis.url)
        places = ["--kafka", servers.kafka.address, "--redis", servers.redis.url]
        wall_seconds(*OURS, "send", arguments.events, *places)
        with (
            running(*OURS, "run", "--port", port, *places) as run,
            closing(Store(settings)) as store,
        ):
            wait_for(lambda: read_progress(store).current_at, run)
            print(read_progress(store).last)
            found = measure(settings, f"http://127.0.0.1:{port}", arguments.events, arguments.rate)
    for route, latency in found.items():
        print(route, latency)


if __name__ == "__main__":
    main()
