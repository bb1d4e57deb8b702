"""The exact search against its peers: the same vectors, equal threads, index build included.

python -m benchmarks.search --users 100000
python -m benchmarks.search --file ../shared/data/events/movietweetings_100k.jsonl.gz
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.peer_search import PEERS, as_matrix, best_scores
from benchmarks.processes import best_of_three
from benchmarks.workload import mentions
from stream.events.files.read import read_file
from stream.model.search import build_index, nearest, search
from stream.model.similarities import SIMILARITIES
from stream.model.threads import usable_cores
from stream.model.vectors import Group, embed
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.profiles import read_profiles
from stream.pipeline.replay import count
from stream.timeline.window import Window

DAY = 86_400
TOLERANCE = 1e-5  # two of the peers add in float32


def compare(counts: pa.Table, window: Window, similarity: str, threads: int) -> dict:
    """Wall seconds for "ours" and each peer, and how far each peer's scores are from ours.

    `speedup` is over the fastest peer, and `agree` says whether every score of every list matched.
    """
    config = SimilarityConfig(similarity)
    chunks = read_profiles(counts, window, config.kinds, Erasures(), threads).chunks
    vectors = embed(chunks, SIMILARITIES[similarity], config.level, threads)
    everyone = np.ones(len(vectors.bounds) - 1, bool)  # the peers cannot leave anyone out
    # The first call loads the compiled code.
    group = Group(vectors, np.arange(len(everyone)))
    search(group.block(slice(0, 2)).vectors, build_index(group, everyone, 1, threads), None, 1)

    seconds, differences = {}, {}
    seconds["ours"], found = best_of_three(nearest, vectors, everyone, config.top, threads)
    for name, (peer, dtype) in PEERS.items():
        seconds[name], products = best_of_three(
            peer, as_matrix(vectors, dtype), config.top + 1, threads
        )
        theirs = best_scores(products, config.top)
        differences[name] = float(np.abs(theirs - found.scores).max())
    return {
        "users": len(everyone),
        "seconds": seconds,
        "speedup": min(seconds[name] for name in PEERS) / seconds["ours"],
        "differences": differences,
        "agree": all(difference <= TOLERANCE for difference in differences.values()),
    }


def workload_counts(users: int, seed: int, skew: float) -> tuple[pa.Table, Window]:
    rows = mentions(users, seed=seed, skew=skew)
    names = [pa.array(n).cast(pa.string()).dictionary_encode() for n in (rows.user, rows.concept)]
    days, seconds = np.divmod(rows.second, DAY)
    counts = pa.table([*names, days, np.ones_like(days), seconds.astype(np.int32)], schema=COUNTS)
    return counts, Window(int(days.max()) + 1, 64, DAY)


def file_counts(path: Path) -> tuple[pa.Table, Window]:
    counted = count(read_file(path), DAY)
    return counted.counts, Window(counted.default_end(64), 64, DAY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skew", type=float, default=1.0)
    parser.add_argument("--file", type=Path, help="events to use in place of the workload")
    parser.add_argument("--similarity", nargs="+", choices=SIMILARITIES, default=["multiscale"])
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    if options.file:
        counts, window = file_counts(options.file)
    else:
        counts, window = workload_counts(options.users, options.seed, options.skew)
    for similarity in options.similarity:
        result = compare(counts, window, similarity, options.threads)
        times = ", ".join(f"{name} {seconds:.3f} s" for name, seconds in result["seconds"].items())
        line = f"{similarity}, {result['users']:,} users: {times}"
        print(f"{line}; {result['speedup']:.1f}x")
        if not result["agree"]:
            sys.exit(f"The scores differ: {result['differences']}")


if __name__ == "__main__":
    main()
