"""From a file to its lists in another file, start-up included: `replay` beside the peers' job."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, compress, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.processes import OURS, best_of_three, wall_seconds

FEW_CLICKS = 350_000


def compare(file: Path, threads: int, peers: Iterable[str]) -> dict[str, float]:
    """Wall seconds for "ours" and each peer. Exits unless each user's best score is the same."""
    commands = {"ours": (*OURS, "replay", file, "--threads", threads)}
    commands |= {peer: ("-m", "benchmarks.peer_lists", peer, threads, file) for peer in peers}
    wall_seconds(*commands["ours"])  # compiles what this input needs
    seconds, best = {}, {}
    with TemporaryDirectory() as folder:
        for name, command in commands.items():
            output = Path(folder, "lists.jsonl")
            seconds[name], _ = best_of_three(partial(wall_seconds, *command, output=output))
            best[name] = _best_scores(output)
    ours = best.pop("ours")
    for peer, theirs in best.items():
        if ours.keys() != theirs.keys() or any(abs(ours[u] - theirs[u]) > 1e-4 for u in ours):
            sys.exit(f"The lists of {peer} differ from ours.")
    return seconds


def small_feeds(clicks: Path) -> Iterator[tuple[str, list[bytes]]]:
    """About FEW_CLICKS each: of many readers with a few clicks, and of few readers with many."""
    with clicks.open("rb") as lines:
        yield "the first", list(islice(lines, FEW_CLICKS))
        lines.seek(0)
        users = [orjson.loads(line)["user"] for line in lines]
        names, totals = zip(*Counter(users).most_common(), strict=True)
        keenest = set(compress(names, (total <= FEW_CLICKS for total in accumulate(totals))))
        lines.seek(0)
        chosen = compress(lines, map(keenest.__contains__, users))
        yield f"those of the {len(keenest):,} most active readers", list(chosen)


def _best_scores(path: Path) -> dict[str, float]:
    with path.open("rb") as lines:
        messages = map(orjson.loads, lines)
        return {m["user"]: m["similar"][0]["score"] if m["similar"] else 0 for m in messages}
