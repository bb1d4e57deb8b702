"""The whole service, as `run` starts it, on a topic that already holds the workload."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.processes import OURS, peak_bytes, running, wait_for
from stream.broker.topics import Topics
from stream.broker.writer import send_chunks
from stream.events.files.chunk import Chunk
from stream.local.process import free_port
from stream.local.redis import RedisServer
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.timeline.progress import Refreshed

DAY = 86_400


class Service(NamedTuple):
    settings: Settings
    store: Store
    topics: Topics
    process: psutil.Popen


class Close(NamedTuple):
    seconds: float
    refreshed: Refreshed
    peak_bytes: int


@contextmanager
def service(kafka: str, *flags: object) -> Iterator[Service]:
    """Yields once the backlog is read and its lists are out."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(RedisServer(folder)).url
        settings = Settings(kafka=kafka, redis=url, group="benchmark", port=free_port())
        places = ["--kafka", kafka, "--redis", url, "--group", "benchmark", "--port", settings.port]
        command = running(*OURS, "run", *places, "--no-preview", *flags, stderr=subprocess.DEVNULL)
        process = stack.enter_context(command)
        store = stack.enter_context(closing(Store(settings)))
        wait_for(lambda: read_progress(store).current_at, process)
        topics = stack.enter_context(closing(Topics(settings)))
        yield Service(settings, store, topics, process)


def close_next(running: Service) -> Close:
    """From the events that close an interval being written, to the last list being committed."""
    end = (read_progress(running.store).closed or 0) + 1
    closers = [{"user": "closer", "time": end * DAY + 120, "concepts": ["tag:closer"]}] * 10
    send_chunks(running.settings, [Chunk.of_events(closers)])
    began = time.time()
    wait_for(lambda: read_progress(running.store).closed == end, running.process)
    last = read_progress(running.store).last
    # The serving view is written after the lists are acknowledged.
    seconds = last.finished_at - began - last.stages.get("view", 0)
    return Close(seconds, last, peak_bytes(running.process))


def bytes_per_component(running: Service) -> tuple[float, float]:
    """Of the counts with their names, ids and marks, and apart from that of the serving view."""
    with running.store.redis() as redis:
        keys = redis.scan_iter(count=10_000)
        sizes = {key: redis.memory_usage(key, samples=0) or 0 for key in keys}
    view = sum(size for key, size in sizes.items() if key.endswith(b":view"))
    components = read_state(running.store).total("components")
    return (sum(sizes.values()) - view) / components, view / components


def ingest_during_refresh(running: Service, late: list[dict]) -> dict[str, float]:
    """Close an interval and keep sending while its lists are made."""
    group = running.settings.group_id

    def members() -> object:
        return running.topics.ask(lambda admin: admin.describe_groups([group]))[group]["members"]

    def lag() -> int:
        return sum(read_state(running.store).lag(running.topics.input_ends()).values())

    before, end = members(), (read_progress(running.store).closed or 0) + 1
    chunk = Chunk.of_events({**event, "id": None, "time": end * DAY + 120} for event in late)
    began, sent, worst, steady = time.monotonic(), 0, 0, True
    while read_progress(running.store).closed != end:
        sent += send_chunks(running.settings, [chunk])
        time.sleep(max(began + sent / 10_000 - time.monotonic(), 0))
        worst, steady = max(worst, lag()), steady and members() == before
    ended = time.monotonic()
    wait_for(lambda: not lag(), running.process)
    return {
        "events a second": sent / (ended - began),
        "worst lag": worst,
        "seconds to recover": time.monotonic() - ended,
        "rebalances": int(not steady),
    }


def peer_close(peer: str, threads: int, file: Path, kafka: str) -> float:
    arguments = "-m", "benchmarks.peer_lists", peer, threads, file, kafka
    with running(*arguments, stdout=subprocess.PIPE) as process:
        return float(json.loads(process.communicate()[0]))
