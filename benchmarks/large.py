"""What a backlog and a refresh cost, for comparing sizes.

python -m benchmarks.workload --users 1000000 > events.jsonl    # needs about 11 GiB
python -m benchmarks.large events.jsonl
"""

import argparse
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks.processes import OURS, cpu_seconds, peak_bytes, running, wait_for, wall_seconds
from stream.local.servers import LocalServers, local_servers
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import server_info
from stream.store.lease import read_progress
from stream.store.state import read_state

GIB = 2**30


def measure(servers: LocalServers, store: Store) -> None:
    """Start the service, and report on the backlog that it reads and on its first refresh."""
    flags = "--kafka", servers.kafka.address, "--redis", servers.redis.url, "--port", 0
    began, before = time.time(), read_state(store).total("counted")
    command = *OURS, "run", *flags, "--no-preview", "--idle", "1d"
    with running(*command, stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: read_progress(store).current_at > began, run, pause=1)
        events, last = read_state(store).total("counted") - before, read_progress(store).last
        if events:
            # After the tracker that multiprocessing starts, ingest is the first child.
            ingest = sorted(run.children(), key=lambda child: child.pid)[1]
            used = {"ingest": cpu_seconds(ingest.pid), "Redis": cpu_seconds(servers.redis.pid)}
            seconds = last.finished_at - sum(last.stages.values()) - began
            print(f"{events:,} events counted in {seconds:.0f} s; CPU seconds: {used}")
        print(f"{last.users:,} users, {last.components:,} components")
        print(f"  stages {last.stages}")
        print(f"  summed peak of our processes: {peak_bytes(run) / GIB:.2f} GiB")
        info = server_info(store)
        now, peak = info["used_memory"] / GIB, info["used_memory_peak"] / GIB
        view = last.view_bytes / GIB
        print(f"  Redis: {now:.3f} GiB, {view:.3f} of it the view; {peak:.2f} at most", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    wall_seconds(*OURS, "replay", "--sample", "--items", quiet=True)  # compiles
    with local_servers() as servers, closing(Store(Settings(redis=servers.redis.url))) as store:
        seconds = wall_seconds(*OURS, "send", file, "--kafka", servers.kafka.address, quiet=True)
        print(f"send: {seconds:.0f} s", flush=True)
        measure(servers, store)


if __name__ == "__main__":
    main()
