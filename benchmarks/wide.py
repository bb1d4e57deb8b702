"""Wall seconds of each command and of the Python API, at several sizes and on the real files.

python -m benchmarks.wide --users 1000 10000 100000
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import OURS, wall_seconds
from benchmarks.search import WORKLOAD
from stream.local.servers import local_servers

API = "import stream, sys; stream.load(sys.argv[1]).similar_users()"


def best_of_three(*arguments: object) -> float:
    began, times = time.monotonic(), []
    while len(times) < 3 and time.monotonic() - began < 3:
        times.append(wall_seconds(*arguments, quiet=True))
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--skew", type=float, default=1.1)
    options = parser.parse_args()

    with TemporaryDirectory() as folder, local_servers() as servers:
        places = "--kafka", servers.kafka.address, "--redis", servers.redis.url
        wall_seconds(*OURS, "replay", "--sample", "--items", quiet=True)  # compiles
        for words in (["--help"], ["run", "--help"], ["replay", "--sample"], ["status", *places]):
            print(f"{' '.join(words[:2]):<22}{best_of_three(*OURS, *words):8.2f}", flush=True)

        files = sorted((WORKLOAD.parent / "data/events").glob("*.jsonl.gz"))
        for users in options.users:
            files.append(Path(folder, f"{users}-users.jsonl"))
            shape = "--users", users, "--seed", options.seed, "--skew", options.skew
            wall_seconds(WORKLOAD, *shape, output=files[-1])
        jobs = {
            "replay": [*OURS, "replay"],
            "--items": [*OURS, "replay", "--items", "--recommend", "tag"],
            "API": ["-c", API],
            "send": [*OURS, "send", *places],
        }
        print(" " * 22 + "".join(f"{name:>10}" for name in jobs))
        for file in files:
            times = "".join(f"{best_of_three(*job, file):10.2f}" for job in jobs.values())
            print(f"{file.name.partition('.')[0]:<22}{times}", flush=True)


if __name__ == "__main__":
    main()
