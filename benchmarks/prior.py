"""Fits the weights that a feed starts with, on the early splits of the public files.

    python -m benchmarks.prior globo.jsonl DIRECTORY/{movie,ira}*.jsonl.gz

Unlike a refresh's own fitting, this knows lists of similar users from before each click, so it can
weigh their vote too. Each file has the same number of clicks.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.click_files import splits
from stream.evaluation.clicks import Clicks
from stream.evaluation.next_click import Replay, neighbours_in
from stream.evaluation.split import Split
from stream.events.digests import user_digest
from stream.model.recommend.fitting import PRIOR, Example, fit
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig

CLICKS = 5000
# Features overlap, and a weak pull gives weights that cancel out, which suits no other feed.
STRENGTH = 150


def examples_of(split: Split, config: RecommendConfig) -> list[Example]:
    clicks, replay = (
        Clicks.of(split, config.kind, CLICKS),
        Replay(split, SimilarityConfig(), config),
    )
    rows, state, examples = clicks.judged, replay.recommender, []
    users, items = clicks.users.take(clicks.user[rows]), clicks.items.take(clicks.item[rows])
    lists = neighbours_in(replay.lists("multiscale"), users)

    def number(user: str) -> int:
        return state.user_numbers.get(user_digest(user), -1)

    columns = users.to_pylist(), items.to_pylist(), clicks.time[rows].tolist(), lists
    for user, item, time, near in zip(*columns, strict=True):
        replay.advance(time)
        neighbours = np.array([[number(name) for name, _ in near]], np.int32)
        scores, clicked = np.array([[score for _, score in near]]), state.item_numbers.get(item, -1)
        examples.append(
            state.ranker.example(
                number(user), clicked, state.limits(config.top, state.clock()), neighbours, scores
            )
        )
    return [example for example in examples if example]


def main() -> None:
    files = splits([*map(Path, sys.argv[1:])], early=True)
    examples = [one for _, split, config in files for one in examples_of(split, config)]
    # What these files cannot teach stays as it is: a reader with no items, and unread stories.
    taught = np.zeros(PRIOR.shape, np.bool_)
    for example in examples:
        taught[example.segment] |= np.ptp(example.features, axis=1) > 0
    for row in fit(examples, np.where(taught, 0, PRIOR), STRENGTH).round(2).tolist():
        print(f"{row},")


if __name__ == "__main__":
    main()
