"""A refresh in one process and on Ray: whether the lists are the same, and the memory of each task.

Both publish to Kafka and write the serving view, from which the lists are then read.
python -m benchmarks.parts --users 1000000    # making the counts needs about 11 GiB; Linux only
"""

import argparse
import json
import os
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import xxhash

from benchmarks.workload import DAY, START, mentions
from stream.admin.checks import prepare
from stream.broker.publisher import Publisher
from stream.broker.topics import Topics
from stream.local.servers import local_servers
from stream.model.threads import usable_cores
from stream.pipeline.backend import InProcess
from stream.pipeline.compute import run_stages
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.tasks import Job
from stream.roles.refresh.publish import ListPublisher
from stream.roles.refresh.view import ViewUpdater
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import Lease
from stream.store.view import PAGES_A_TABLE, PageId, read_pages, unpack
from stream.timeline.progress import Progress
from stream.timeline.schedule import Plan
from stream.timeline.window import Window
from tests.distributed.nodes import Nodes

GIB = 2**30
SHARDS = 16
WINDOW = Window(START // DAY + 64, 64, DAY)


def write_shards(users: int, folder: Path) -> None:
    rows = mentions(users)
    for shard in range(SHARDS):
        own = np.flatnonzero(rows.user % SHARDS == shard)
        names = [pa.array(n[own]).cast(pa.string()).dictionary_encode() for n in rows[1:3]]
        days, seconds = np.divmod(rows.second[own], DAY)
        counts = pa.table(
            [*names, days, np.ones_like(days), seconds.astype(np.int32)], COUNTS.names
        )
        (folder / f"{shard}.counts").write_bytes(pickle.dumps(counts))


def read_shards(*files: Path) -> pa.Table:
    return pa.concat_tables(pickle.loads(file.read_bytes()) for file in files).cast(COUNTS)


def memory(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def size_of(value: object) -> int:
    buffers = []
    rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)


def measured(task, log: Path):
    """The task, noting its worker's peak and the whole size of its arguments and results."""

    @wraps(task)
    def run(*arguments):
        Path("/proc/self/clear_refs").write_text("5")
        # The objects of earlier tasks stay mapped, though the worker no longer needs them.
        earlier, result = memory("RssShmem"), task(*arguments)
        needed = memory("VmHWM") - earlier + size_of((arguments, result))
        with log.open("a") as lines:
            print(json.dumps([task.__name__, needed]), file=lines)
        return result

    return run


def refresh(settings: Settings, backend, parts) -> dict:
    """What a leader does at a close, once it has sealed the counts."""
    stages, job = {}, Job(WINDOW, SimilarityConfig(), None, Erasures(), backend.threads)
    prepare(settings)
    with (
        closing(Store(settings)) as store,
        closing(Topics(settings)) as topics,
        closing(Publisher(topics)) as producer,
    ):
        (lease := Lease(store)).take()
        with lease.kept():
            view = ViewUpdater(store, topics, lease, backend)
            compute = partial(run_stages, backend, job, parts, stages)
            plan = Plan(WINDOW.end, final=True, closing=True)
            done = ListPublisher(topics, producer, backend, view).publish(
                plan, WINDOW, Progress(revision=1), compute, job.erasures, stages
            )
        peak, parts = memory("VmHWM"), backend.index_parts(done.components)
        return {"stages": stages, "peak": peak, "lists": served(store), "parts": parts}


def served(store: Store) -> tuple[int, str]:
    """How many lists the view has, and a digest of their bytes."""
    lists, digest = 0, xxhash.xxh3_128()
    for number in range(PAGES_A_TABLE):
        page = unpack(*read_pages(store, [PageId("similar", number)]))
        lists += len(page)
        digest.update(b"".join(sorted(page.values())))
    return lists, digest.hexdigest()


def alone(settings: Settings, folder: Path) -> dict:
    whole = partial(read_shards, *folder.glob("*.counts"))
    return refresh(settings, InProcess(usable_cores()), [whole])


def on_ray(settings: Settings, folder: Path, store_bytes: int) -> dict:
    with closing(Nodes(str(folder), store_bytes)) as nodes:
        os.environ.update(nodes.env)
        from stream.distributed.cluster import Cluster

        class Measured(Cluster):
            def start(self, task, *arguments):
                return super().start(measured(task, folder / "tasks"), *arguments)

            def split(self, results, task, *arguments):
                return super().split(results, measured(task, folder / "tasks"), *arguments)

        with closing(Measured(nodes.address)) as cluster:
            shards = [partial(read_shards, file) for file in folder.glob("*.counts")]
            return refresh(settings, cluster, shards)


def apart(job, *arguments):
    """In a new process, so that its peak is its own."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(job, *arguments).result()


def report(name: str, result: dict) -> None:
    stages = ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in result["stages"].items())
    print(f"{name}: {result['peak'] / GIB:.2f} GiB; parts: {result['parts']}; {stages}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, default=1_000_000)
    users = parser.parse_args().users
    with TemporaryDirectory(ignore_cleanup_errors=True) as name, local_servers() as servers:
        named = partial(Settings, kafka=servers.kafka.address, redis=servers.redis.url)
        apart(write_shards, users, folder := Path(name))
        report("one process", one := apart(alone, named(name="alone"), folder))
        report("Ray, the leader", many := apart(on_ray, named(name="ray"), folder, 3 * GIB))
        largest = dict(sorted(map(json.loads, (folder / "tasks").read_text().splitlines())))
    for task, needed in sorted(largest.items(), key=lambda entry: -entry[1]):
        print(f"  {task}: {needed / GIB:.2f} GiB")
    if one["lists"] != many["lists"]:
        sys.exit("The lists differ.")
    print(f"The {one['lists'][0]:,} lists are the same bit for bit.")


if __name__ == "__main__":
    # Ray's workers find functions by their module's name.
    import_module("benchmarks.parts").main()
