"""How soon a click changes an answer, and what `serve` takes with a whole file of clicks loaded.

python -m benchmarks.live CLICKS.jsonl
"""

import argparse
import json
import random
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import numpy as np

from benchmarks.processes import OURS, peak_bytes, running, wait_for, wall_seconds
from benchmarks.serving import ask, is_ready, sending, time_requests
from stream.broker.writer import Writer
from stream.local.servers import local_servers
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.store.user_index import users_beginning

_CLICKS, _SECONDS_A_CLICK = 500, 0.04
_SECONDS_OF_EVENTS = 100
_CONTROLS = 10


def seconds_to_change(settings: Settings, http: HTTPConnection, moment: float) -> list[float]:
    """New users each click the leading story. The time runs until it is off their list."""
    story = json.loads(ask(http, "/api/trending"))["items"][0]["item"]
    clicked, seconds = SimpleQueue[tuple[str, float]](), list[float]()

    def click_all(writer: Writer) -> None:
        for number in range(_CLICKS):
            clicked.put((user := f"newcomer-{number}", time.perf_counter()))
            click = json.dumps({"user": user, "time": moment, "item": story}).encode()
            writer.write(settings.events, [(user.encode(), click, [])])
            time.sleep(_SECONDS_A_CLICK)

    with closing(Writer(settings)) as writer, ThreadPoolExecutor(1) as pool:
        writer.producer.partitions_for(settings.events)  # connects
        clicking = pool.submit(click_all, writer)
        for _ in range(_CLICKS):
            user, sent_at = clicked.get(timeout=60)
            while not _has_seen(http, user, story):
                if clicking.done():
                    clicking.result()
                time.sleep(0.01)
            seconds.append(time.perf_counter() - sent_at)
    return seconds


def _has_seen(http: HTTPConnection, user: str, story: str) -> bool:
    answer = json.loads(ask(http, f"/api/users/{user}/recommendations"))
    return "trending" not in answer and story not in [one["item"] for one in answer["items"]]


def seconds_to_erase(settings: Settings, http: HTTPConnection, moment: float) -> list[float]:
    """In turn, the leading story is hidden and one of the new users is forgotten."""

    def is_listed(story: str) -> bool:
        return story in [one["item"] for one in json.loads(ask(http, "/api/trending"))["items"]]

    def is_known(user: str) -> bool:
        return "trending" not in json.loads(ask(http, f"/api/users/{user}/recommendations"))

    seconds = []
    with closing(Writer(settings)) as writer:
        writer.producer.partitions_for(settings.events)  # connects
        for number in range(_CONTROLS):
            story = json.loads(ask(http, "/api/trending"))["items"][0]["item"]
            for action, field, name, shows in (
                ("hide", "item", story, is_listed),
                ("forget", "user", f"newcomer-{number}", is_known),
            ):
                control = json.dumps({"control": action, field: name, "time": moment}).encode()
                began = time.perf_counter()
                writer.write(settings.events, [(None, control, [])])
                while shows(name):
                    time.sleep(0.01)
                seconds.append(time.perf_counter() - began)
    return seconds


def _during_ingest(
    store: Store, http: HTTPConnection, refresh: Any, events: Path, rate: int, scale: float
) -> None:
    users = [quote(user, safe="") for user in users_beginning(store, "", 10**9)]
    stories = [one["item"] for one in json.loads(ask(http, "/api/trending?limit=100"))["items"]]
    routes: dict[str, tuple[int, Callable[[], str]]] = {
        "recommendations": (3000, lambda: f"/api/users/{random.choice(users)}/recommendations"),
        "related": (1000, lambda: f"/api/items/related?item={quote(random.choice(stories))}"),
        "trending": (1000, lambda: "/api/trending"),
        "profile": (1000, lambda: f"/api/users/{random.choice(users)}/profile"),
    }
    with sending(store, events, rate) as moment:
        for name, (requests, path) in routes.items():
            found = time_requests(store, http, [path() for _ in range(int(requests * scale))])
            rate_seen = f"at {found.events_a_second:,.0f} events a second"
            _show(f"{name} over HTTP", f"{found.p50_ms:.1f} ms, {found.p99_ms:.1f} ms {rate_seen}")
        before, began = read_state(store).total("counted"), time.monotonic()
        p50, p99 = np.percentile(seconds_to_change(store.settings, http, moment), [50, 99])
        counted = (read_state(store).total("counted") - before) / (time.monotonic() - began)
        _show("click to answer", f"{p50:.2f} s, {p99:.2f} s at {counted:,.0f} events a second")
        # A control would start a refresh, and live answers must not depend on one.
        refresh.kill()
        p50, p99 = np.percentile(seconds_to_erase(store.settings, http, moment), [50, 99])
        _show("hide or forget to answer", f"{p50:.2f} s, {p99:.2f} s")


def _renew(store: Store, http: HTTPConnection, serve: Any) -> None:
    """Move the window, since `serve` holds two rankers while it makes the next."""

    def window_end() -> str:
        return str(json.loads(ask(http, "/api/trending"))["window_end"])

    before, later = window_end(), read_state(store).newest[-1].time + store.settings.interval
    clicks = [json.dumps({"user": f"u{n}", "time": later, "item": "next"}) for n in range(40)]
    with closing(Writer(store.settings)) as writer:
        writer.write(store.settings.events, [(None, click.encode(), []) for click in clicks])
    wait_for(lambda: window_end() != before, serve)
    wait_for(lambda: b'"next"' in ask(http, "/api/trending?limit=100&max_age=1m"), serve)
    moved = time.time()
    wait_for(lambda: _as_of(http) > moved, serve)


def _as_of(http: HTTPConnection) -> float:
    return datetime.fromisoformat(json.loads(ask(http, "/api/trending"))["as_of"]).timestamp()


def _show(label: str, figure: str) -> None:
    print(f"{label:30} {figure}", flush=True)


def measure(settings: Settings, events: Path, tail: Path, rate: int, scale: float) -> None:
    places = ["--kafka", settings.kafka, "--redis", settings.redis.get_secret_value()]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    http, quiet = HTTPConnection("127.0.0.1", port), {"stderr": subprocess.DEVNULL}
    with closing(Store(settings)) as store, running(*OURS, "ingest", *places, **quiet):
        # As on any start but a machine's first, the compiled code is on disk.
        wall_seconds("-c", "import stream.web.app, stream.live.models as m; m.warm_up()")
        wall_seconds(*OURS, "send", events, *places, quiet=True)
        # One refresh gives the similar users and the weights. It then only seals.
        flags = ["--no-preview", "--every", "1d", "--idle", "1d"]
        with running(*OURS, "refresh", *places, *flags, **quiet) as refresh:
            wait_for(lambda: read_progress(store).current_at, refresh)
            began = time.monotonic()
            with running(*OURS, "serve", "--port", port, *places) as serve, closing(http):
                wait_for(lambda: is_ready(http), serve)
                _show("serve is ready in", f"{time.monotonic() - began:.1f} s")
                _show("its peak memory then", f"{peak_bytes(serve) / 2**20:,.0f} MiB")
                print("The median and the 99th percentile:")
                _during_ingest(store, http, refresh, tail, rate, scale)
                _renew(store, http, serve)
                _show("its peak memory in all", f"{peak_bytes(serve) / 2**20:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--rate", type=int, default=10_000, help="events a second meanwhile")
    parser.add_argument("--scale", type=float, default=1, help="of the number of requests")
    arguments = parser.parse_args()
    with local_servers() as servers, TemporaryDirectory() as folder:
        # The file's last events come again, so that what is read meanwhile is what is fresh.
        tail = Path(folder, "tail.jsonl")
        with arguments.events.open("rb") as lines:
            tail.write_bytes(b"".join(deque(lines, arguments.rate * _SECONDS_OF_EVENTS)))
        settings = Settings(kafka=servers.kafka.address, redis=servers.redis.url)
        measure(settings, arguments.events, tail, arguments.rate, arguments.scale)


if __name__ == "__main__":
    main()
