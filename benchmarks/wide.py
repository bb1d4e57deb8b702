"""Every feature through every interface, at several sizes and on the real files.

python -m benchmarks.wide --users 1000 10000 100000
"""

import argparse
import gzip
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import stream
from benchmarks import service, serving
from benchmarks.processes import OURS, best_of_three, wall_seconds
from stream.cli import COMMANDS
from stream.local.kafka import KafkaServer
from stream.model.threads import usable_cores

Seconds = dict[str, float]

REAL_EVENTS = Path(__file__).resolve().parents[2] / "shared/data/events"


def command(*words: object) -> float:
    return best_of_three(partial(wall_seconds, *words, quiet=True))[0]


def start_up() -> Seconds:
    wall_seconds(*OURS, "replay", "--sample", "--items", quiet=True)  # compiles
    helps = [command(*OURS, name, "--help") for panel in COMMANDS.values() for name in panel]
    return {
        "--help": command(*OURS, "--help"),
        "the slowest COMMAND --help": max(helps),
        "replay --sample": command(*OURS, "replay", "--sample"),
    }


def commands(file: Path, kind: str) -> Seconds:
    jobs = ["replay", "replay --items", "evaluate"]
    return {job: command(*OURS, *job.split(), file, "--recommend", kind) for job in jobs}


def python_api(file: Path, kind: str) -> Seconds:
    load = partial(stream.load, file, recommend=kind)
    events = load()
    user = events.similar_users()["user"][0].as_py()
    return {
        "load()": best_of_three(load)[0],
        "similar_users()": best_of_three(events.similar_users)[0],
        "recommendations()": best_of_three(events.recommendations)[0],
        "profile()": best_of_three(events.profile, user)[0],
    }


def over_kafka(file: Path) -> Seconds:
    with TemporaryDirectory() as folder, KafkaServer(Path(folder)) as kafka:
        found = {"send": wall_seconds(*OURS, "send", file, "--kafka", kafka.address, quiet=True)}
        began = time.perf_counter()
        with service.service(kafka.address) as running:
            found["run, to its first lists"] = time.perf_counter() - began
            found["close to last list"] = service.close_next(running).seconds
            url = f"http://127.0.0.1:{running.settings.port}"
            latencies = serving.measure(running.settings, url, file)
    return found | {f"HTTP {route}, p99": one.p99_ms / 1000 for route, one in latencies.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--skew", type=float, default=1.1)
    options = parser.parse_args()

    def show(title: str, *parts: Seconds) -> None:
        lines = [f"  {job:<30}{seconds:8.3f} s" for part in parts for job, seconds in part.items()]
        print(title, *lines, sep="\n", flush=True)

    show("Start-up", start_up())
    with TemporaryDirectory() as folder:
        file = Path(folder, "events.jsonl")
        for real in sorted(REAL_EVENTS.glob("*.jsonl.gz")):
            file.write_bytes(gzip.decompress(real.read_bytes()))
            kind = "item" if real.name.startswith("movie") else "tag"
            show(real.name, commands(file, kind), python_api(file, kind), over_kafka(file))
        for users in options.users:
            shape = "--users", users, "--seed", options.seed, "--skew", options.skew
            wall_seconds("-m", "benchmarks.workload", *shape, output=file)
            ours = commands(file, "tag"), python_api(file, "tag"), over_kafka(file)
            peer = command("-m", "benchmarks.peer_lists", "sparse_dot_topn", usable_cores(), file)
            show(f"{users:,} users", *ours, {"the peers' replay": peer})


if __name__ == "__main__":
    main()
