"""From a file to its lists in another file, start-up included: `replay` beside the peers' job."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.processes import OURS, best_of_three, wall_seconds


def compare(file: Path, threads: int, peer: str) -> tuple[float, float]:
    """Our wall seconds and the peer's. Exits unless each user's best score is the same."""
    wall_seconds(*OURS, "replay", "--sample", quiet=True)  # compiles
    commands = {
        "ours": (*OURS, "replay", file, "--threads", threads),
        "theirs": ("-m", "benchmarks.peer_lists", peer, threads, file),
    }
    seconds, best = {}, {}
    with TemporaryDirectory() as folder:
        for name, command in commands.items():
            output = Path(folder, name)
            seconds[name], _ = best_of_three(partial(wall_seconds, *command, output=output))
            best[name] = _best_scores(output)
    ours, theirs = best.values()
    if ours.keys() != theirs.keys() or any(abs(ours[user] - theirs[user]) > 1e-4 for user in ours):
        sys.exit(f"The lists of {peer} differ from ours.")
    return seconds["ours"], seconds["theirs"]


def _best_scores(path: Path) -> dict[str, float]:
    with path.open("rb") as lines:
        messages = map(orjson.loads, lines)
        return {m["user"]: m["similar"][0]["score"] if m["similar"] else 0 for m in messages}
