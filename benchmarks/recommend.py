"""One request's quality and CPU time beside the peers', on three hours of Globo's later days.

make bench ARGS="--only recommend --clicks globo.jsonl"
"""

import time
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.recommend_peers import MODELS, Answers, refitted, session_knn
from stream.evaluation.clicks import Clicks
from stream.evaluation.items import scores_of
from stream.evaluation.most_read import MostRead
from stream.evaluation.next_click import TOP, Replay, neighbours_in
from stream.evaluation.split import DAY, Split
from stream.events.files.read import read_file
from stream.events.times import unix_time
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.replay import count

SPLIT, HOURS, CLICKS = "2017-10-10T15:00:00Z", 3, 3000
# Each peer is shown at the best of these spans of training.
SPANS = (1800, 2 * 3600, 8 * 3600)


def ours(clicks: Clicks, split: Split) -> Answers:
    replay = Replay(split, SimilarityConfig(), RecommendConfig())
    users = clicks.users.take(clicks.user[clicks.judged])
    lists, filters = neighbours_in(replay.lists("multiscale"), users), Filters(TOP)
    numbers = {item: number for number, item in enumerate(clicks.items.to_pylist())}
    replay.recommender.recommend("", filters)  # loads the compiled code
    for row, user, neighbours in zip(clicks.judged, users.to_pylist(), lists, strict=True):
        replay.advance(int(clicks.time[row]))
        began = time.process_time()
        entries = replay.recommender.recommend(user, filters, neighbours)
        seconds = time.process_time() - began
        yield (
            [numbers[e["item"]] for e in entries],
            seconds if replay.recommender.knows(user) else None,
        )


def most_read(clicks: Clicks) -> np.ndarray:
    """Judged clicks x TOP, live, at the best half-life."""
    counter, counted, rankings = MostRead(clicks.offered), 0, []
    for row in clicks.judged:
        new = slice(counted, counted := clicks.time.searchsorted(clicks.time[row]))
        counter.add(clicks.item[new], clicks.time[new], clicks.weight[new])
        own = clicks.item[clicks.history(clicks.user[row], clicks.time[row])]
        rankings.append(counter.top(own, TOP))
    return max(np.stack(rankings, axis=1), key=lambda one: scores_of(clicks, one)[:, 0].mean())


def judge(clicks: Clicks, answers: Iterable[tuple], filling: np.ndarray) -> tuple[float, float]:
    """nDCG@10 with short lists filled up, and requests a CPU-second for users with a history."""
    rankings, seconds = zip(*answers, strict=True)
    filled = [list(dict.fromkeys([*a, *b]))[:TOP] for a, b in zip(rankings, filling, strict=True)]
    timed = [one for one in seconds if one is not None]
    return scores_of(clicks, np.array(filled))[:, 0].mean(), len(timed) / sum(timed)


def main(path: Path) -> None:
    warnings.filterwarnings("ignore", "Method expects CSR")  # implicit, of its own matrices
    split = Split.choose(count(read_file(path), DAY), unix_time(SPLIT), 64, HOURS / 24)
    clicks = Clicks.of(split, "item", CLICKS)
    filling = most_read(clicks)
    print(f"Recommending, {len(clicks.judged):,} clicks: nDCG@10, and requests a CPU-second")
    print(f"  {'most read':<30}{scores_of(clicks, filling)[:, 0].mean():.3f}")
    quality, own_rate = judge(clicks, ours(clicks, split), filling)
    print(f"  {'ours':<30}{quality:.3f} {own_rate:8,.0f}", flush=True)
    peers = {name: partial(refitted, clicks, name) for name in MODELS}
    for name, peer in (peers | {"session kNN": partial(session_knn, clicks)}).items():
        quality, rate = max(judge(clicks, peer(span), filling) for span in SPANS)
        print(f"  {name:<30}{quality:.3f} {rate:8,.0f}  ours: {own_rate / rate:.1f} x", flush=True)
