"""How long the API takes to answer while events are being counted.

python -m benchmarks.serving EVENTS.jsonl
"""

import argparse
import json
import random
import socket
import time
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection
from itertools import count, islice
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
    """One client asks a running service for random users, one request after another.

    Another process meanwhile sends `rate` new events a second: those of the file, dated at the
    stream's time so that no interval closes.
    """
    with closing(Store(settings)) as store, closing(HTTPConnection(urlsplit(url).netloc)) as http:
        users = users_beginning(store, "", 10**9)
        moment = read_progress(store).clock.time
        sender = get_context("spawn").Process(target=_send, args=(settings, events, moment, rate))
        idle = read_state(store).total("counted")
        sender.start()
        try:
            while read_state(store).total("counted") == idle and sender.is_alive():
                time.sleep(0.1)
            return {route: _time(store, http, route, users) for route in ROUTES}
        finally:
            sender.kill()
            sender.join()


def _time(store: Store, http: HTTPConnection, route: str, users: Sequence[str]) -> Latency:
    before, seconds = read_state(store).total("counted"), []
    for user in random.Random(route).choices(users, k=ROUTES[route]):
        began = time.perf_counter()
        http.request("GET", f"/api/users/{quote(user, safe='')}/{route}")
        reply = http.getresponse()
        body = reply.read()
        seconds.append(time.perf_counter() - began)
        # A user who was last seen in a list's oldest interval has left the profiles' window.
        if reply.status != 200 and (route, reply.status) != ("profile", 404):
            raise RuntimeError(f"{route} of {user}: {body!r}")
    rate = (read_state(store).total("counted") - before) / sum(seconds)
    return Latency(len(seconds), *(1000 * np.percentile(seconds, [50, 99])).tolist(), rate)


def _send(settings: Settings, events: Path, moment: float, rate: int) -> None:
    def renewed(line: bytes) -> tuple[bytes, bytes, list[Any]]:
        event = json.loads(line) | {"time": moment, "id": random.getrandbits(63)}
        return str(event["user"]).encode(), json.dumps(event).encode(), []

    with events.open("rb") as lines, closing(Writer(settings)) as writer:
        began = time.monotonic()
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
