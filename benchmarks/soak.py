"""Memory while four windows of event time pass through the running service: `make soak`.

The first window fills the store. Over the next three, nothing may grow.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from contextlib import closing
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.processes import OURS, running, wait_for, wall_seconds
from stream.broker.writer import send_chunks
from stream.events.files.chunk import Chunk
from stream.local.servers import local_servers
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import server_info
from stream.store.lease import read_progress

WINDOW, WINDOWS = 64, 4
ALLOWED_GROWTH = 1.1


def soak(file: Path, log: Path) -> dict[str, list[float]]:
    """For Redis and each process, the most MiB seen in each window."""
    peaks: dict[str, list[float]] = defaultdict(lambda: [0.0] * WINDOWS)
    with local_servers() as servers, file.open("rb") as lines, log.open("wb") as stderr:
        settings = Settings(kafka=servers.kafka.address, redis=servers.redis.url)
        flags = "--kafka", settings.kafka, "--redis", servers.redis.url, "--port", 0, "--no-preview"
        with running(*OURS, "run", *flags, stderr=stderr) as run, closing(Store(settings)) as store:
            days = groupby(map(json.loads, lines), lambda event: event["time"][:10])
            for day, (_, events) in enumerate(days):
                send_chunks(settings, [Chunk.of_events(events)])
                _wait_for_lists(store, run)
                used = {"Redis": server_info(store)["used_memory"]}
                used |= {name: psutil.Process(pid).memory_info().rss for name, pid in _roles(log)}
                for name, size in used.items():
                    peaks[name][day // WINDOW] = max(peaks[name][day // WINDOW], size / 2**20)
    return peaks


def _wait_for_lists(store: Store, run: psutil.Popen) -> None:
    sent_at = time.time()
    wait_for(lambda: read_progress(store).current_at > sent_at, run, pause=0.05)


def _roles(log: Path) -> list[tuple[str, int]]:
    entries = map(json.loads, log.read_text().splitlines())
    return [(entry["started"], entry["pid"]) for entry in entries if "started" in entry]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, default=3000)
    users = parser.parse_args().users
    with TemporaryDirectory() as folder:
        file = Path(folder, "events.jsonl")
        wall_seconds(
            "-m", "benchmarks.workload", "--users", users, "--days", WINDOW * WINDOWS, output=file
        )
        peaks = soak(file, Path(folder, "run.log"))
    print(f"{users:,} users; the most MiB in use during each window of {WINDOW} days")
    for name, sizes in peaks.items():
        print(f"  {name:<10}" + "".join(f"{size:9.1f}" for size in sizes))
    if grown := [name for name, sizes in peaks.items() if sizes[-1] > ALLOWED_GROWTH * sizes[1]]:
        sys.exit(f"Memory grew in {', '.join(grown)}.")


if __name__ == "__main__":
    main()
