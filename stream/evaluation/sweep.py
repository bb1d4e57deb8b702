"""Choosing window, interval and level on an earlier split, and testing the choice on the later."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from stream.errors import StreamError
from stream.evaluation.metrics import DECIMALS, NDCG, Comparison, compare
from stream.evaluation.protocol import Protocol
from stream.evaluation.split import DAY
from stream.model.arrays import Floats
from stream.pipeline.counts import rows_of_users
from stream.pipeline.labels import without_labels
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.replay import Counted
from stream.timeline.window import Window

MAX_INTERVALS = 1024
LEVELS = range(7)


class Choice(NamedTuple):
    interval: int  # seconds
    intervals: int
    level: int


@dataclass(frozen=True)
class Sweep:
    chosen_at: str
    tried: list[dict[str, Any]]  # each choice with its nDCG@10 at the earlier split
    winner: dict[str, int]
    later: Comparison  # of the winner with the current settings


def sweep(
    counted_by: Callable[[int], Counted],
    later: Protocol,
    config: SimilarityConfig,
    working_on: Callable[[str], None],
) -> Sweep:
    """Vary one setting at a time, keeping the best so far. The users and the truth stay the same.

    The earlier test period ends at the later split, so the choice never sees what judges it.
    """
    split = later.split.earlier(later.split.test_days)
    try:
        earlier = Protocol.prepare(split, config)
    except StreamError as error:
        raise StreamError(
            f"--sweep chooses on a split {split.test_days:g} days earlier, at "
            f"{split.train.end_time}, and fewer --test-days bring that closer. {error}"
        ) from None

    def ndcg(protocol: Protocol, choice: Choice) -> Floats:
        counts = without_labels(counted_by(choice.interval).counts)
        window = Window(protocol.split.time // choice.interval, choice.intervals, choice.interval)
        tuned = replace(config, level=choice.level)
        return protocol.ndcg_of(rows_of_users(counts, protocol.regulars), window, tuned)

    tried: dict[Choice, float] = {}

    @cache
    def merit(choice: Choice) -> float:
        working_on(f"sweep, choice {len(tried) + 1}")
        tried[choice] = round(
            float(ndcg(earlier, choice)[:, NDCG.index("ndcg@10")].mean()), DECIMALS
        )
        return tried[choice]

    winner = current = Choice(split.train.seconds, split.train.length, config.level)
    # `max` keeps the first of equals, so a setting changes only for a gain.
    winner = max([winner, *_windows(winner, split.time - split.first)], key=merit)
    winner = max([winner, *_intervals(winner)], key=merit)
    if config.similarity in ("multiscale", "f1"):
        levels = (level for level in LEVELS if 2**level < 2 * winner.intervals)
        winner = max([winner, *(winner._replace(level=level) for level in levels)], key=merit)

    scores = {"winner": ndcg(later, winner), "current": ndcg(later, current)}
    return Sweep(
        split.train.end_time,
        [choice._asdict() | {"ndcg@10": score} for choice, score in tried.items()],
        winner._asdict(),
        compare(scores, NDCG, "current"),
    )


def _windows(choice: Choice, history: float) -> Iterator[Choice]:
    """A quarter, half and twice the window, where the file's history can tell them from it."""
    for factor in (0.25, 0.5, 2):
        intervals = min(math.ceil(choice.intervals * factor), MAX_INTERVALS)
        if min(intervals, choice.intervals) * choice.interval < history:
            yield choice._replace(intervals=intervals)


def _intervals(choice: Choice) -> Iterator[Choice]:
    """The same span of time, cut four times finer and two and four times coarser."""
    for factor in (0.25, 2, 4):
        interval, intervals = choice.interval * factor, math.ceil(choice.intervals / factor)
        if interval % 1 == 0 and interval <= 366 * DAY and intervals <= MAX_INTERVALS:
            yield choice._replace(interval=int(interval), intervals=intervals)
