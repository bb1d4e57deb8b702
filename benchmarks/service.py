"""The whole service, as `run` starts it, on a topic that already holds the workload."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks import peer_lists
from benchmarks.processes import OURS, cpu_seconds, peak_bytes, running, wait_for
from stream.broker.topics import Topics
from stream.broker.writer import Writer, send_chunks
from stream.events.files.chunk import Chunk
from stream.local.process import free_port
from stream.local.redis import RedisServer
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.timeline.progress import Refreshed
from stream.timeline.witnesses import WITNESSES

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
    """From writing the events that close an interval, to a consumer having the last list."""
    settings, store = running.settings, running.store
    _wait_until_idle(running.process)
    end = (read_progress(store).closed or 0) + 1
    # No one user can move the stream's time.
    closers = Chunk.of_events(
        {"user": f"closer{number}", "time": end * DAY + 120, "concepts": ["tag:closer"]}
        for number in range(WITNESSES)
    )
    messages = [(key, value, []) for key, value in closers.messages()]

    def expected() -> int | None:
        progress = read_progress(store)
        return progress.last.lists + progress.last.tombstones if progress.closed == end else None

    with closing(Writer(settings)) as writer:
        writer.producer.partitions_for(settings.events)  # connects
        start = partial(writer.write, settings.events, messages)
        seconds = _to_last_message(settings.kafka, settings.lists, start, expected, running.process)
    return Close(seconds, read_progress(store).last, peak_bytes(running.process))


def preview_after_few(kafka: str, file: Path, *flags: object) -> Refreshed:
    """The preview that follows one more event by every hundredth user."""
    with file.open("rb") as lines:
        chosen = [*{event["user"]: event for event in map(json.loads, lines)}.values()][::100]
    with service(kafka, "--preview", "--every", "1s", "--rest", 0, *flags) as running:
        _wait_until_idle(running.process)
        before = read_progress(running.store)
        again = {"id": None, "time": before.closed * DAY + 120}
        send_chunks(running.settings, [Chunk.of_events(event | again for event in chosen)])
        sent = time.time()
        wait_for(lambda: read_progress(running.store).current_at > sent, running.process)
        last = read_progress(running.store).last
    if last.final or last.revision != before.revision + 1:
        raise RuntimeError(f"Expected one preview after revision {before.revision}: {last}")
    return last


def peer_close(peer: str, threads: int, file: Path, kafka: str) -> float:
    """From telling a warm process that holds the counts, to a consumer having the last list."""
    arguments = "-m", "benchmarks.peer_lists", peer, threads, file, kafka
    with running(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        users = int(process.stdout.readline())
        start = process.stdin.close
        return _to_last_message(kafka, peer_lists.TOPIC, start, lambda: users, process)


def _to_last_message(
    kafka: str,
    topic: str,
    start: Callable[[], None],
    expected: Callable[[], int | None],
    sender: psutil.Popen,
) -> float:
    """Seconds from `start` until the `expected` number of new messages is committed and read."""
    # By default the library waits for a second whenever its queue is full.
    prompt = {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
    options = {"bootstrap.servers": kafka, "group.id": "timer", "enable.auto.commit": False}
    with closing(Consumer(options | prompt | {"isolation.level": "read_committed"})) as consumer:
        numbers = consumer.list_topics(topic).topics[topic].partitions
        ends = {n: consumer.get_watermark_offsets(TopicPartition(topic, n))[1] for n in numbers}
        consumer.assign([TopicPartition(topic, *end) for end in ends.items()])
        consumer.consume(1, 1)  # connects
        began = last = time.perf_counter()
        start()
        read, wanted = 0, None
        while wanted is None or read < wanted:
            if messages := consumer.consume(10_000, 0.02):
                read, last = read + len(messages), time.perf_counter()
            elif sender.poll() or time.perf_counter() - last > 3600:
                raise RuntimeError(f"{sender.args} failed, or took over an hour")
            else:
                wanted = expected()
    if read != wanted:
        raise RuntimeError(f"{topic} got {read} messages, not {wanted}")
    return last - began


def _wait_until_idle(process: psutil.Popen) -> None:
    """What follows a backlog, such as `serve` loading it, is no part of a close."""

    def used() -> float:
        return sum(cpu_seconds(child.pid) for child in process.children())

    for _ in range(60):
        before = used()
        time.sleep(1)
        if used() - before < 0.3:
            return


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
