"""The quality of lists over several splits of the four public files.

    python -m benchmarks.quality DIRECTORY            the later splits, which the docs report
    python -m benchmarks.quality DIRECTORY --early    the splits on which choices are made

DIRECTORY holds ira_2015, ira_2016, movietweetings_100k and stocknet, each as NAME.jsonl.gz. No
early test period reaches past the first later split of its file. Prints a Markdown table.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.evaluation.metrics import NDCG, resampled_means
from stream.evaluation.protocol import Protocol
from stream.evaluation.split import DAY, Split
from stream.events.files.read import read_file
from stream.events.times import unix_time
from stream.model.similarities import SIMILARITIES
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.replay import Counted, count


def every(days: int, first: str, splits: int) -> list[str]:
    return [str(date.fromisoformat(first) + timedelta(days * n)) for n in range(splits)]


# For each file, the early splits and the later ones.
LIST_SPLITS = {
    "ira_2015": (every(7, "2015-10-23", 3), every(7, "2015-12-04", 3)),
    "ira_2016": (every(7, "2016-10-23", 3), every(7, "2016-12-04", 3)),
    "movietweetings_100k": (every(28, "2013-04-05", 2), every(28, "2013-06-07", 3)),
    "stocknet": (
        ["2014-03-15", "2014-06-01", "2014-08-15", "2014-11-01", "2015-01-15", "2015-04-01"],
        ["2015-06-01", "2015-08-04", "2015-10-15", "2016-01-01"],
    ),
}


class Trial(NamedTuple):
    """One split of one file: by method, the nDCG@10 of each user."""

    users: pa.Array
    scores: Mapping[str, np.ndarray]


def splits(counted: Counted, dates: Sequence[str]) -> Iterator[Split]:
    return (Split.choose(counted, unix_time(day), 64, 28) for day in dates)


def list_trial(split: Split) -> Trial:
    protocol, at_ten = Protocol.prepare(split, SimilarityConfig()), NDCG.index("ndcg@10")
    scores = {name: protocol.ndcg(SimilarityConfig(name))[:, at_ten] for name in SIMILARITIES}
    return Trial(protocol.truth.judged, scores)


def means(trials: Sequence[Trial]) -> np.ndarray:
    """Each method's mean over the splits: as measured in the first row, resampled in the others.

    A user is drawn with all of their splits, since those are not independent.
    """
    user = pa.concat_arrays([t.users for t in trials]).dictionary_encode().indices.to_numpy()
    # The last column adds up the weights, which give each split an equal say.
    weighted = [
        np.column_stack([*t.scores.values(), np.ones(len(t.users))]) / len(t.users) for t in trials
    ]
    totals = np.column_stack([np.bincount(user, column) for column in np.vstack(weighted).T])
    sums = np.vstack([totals.mean(axis=0), resampled_means(totals, seed=len(user))])
    return sums[:, :-1] / sums[:, -1:]


def print_table(files: Mapping[str, Sequence[Trial]], baseline: str) -> None:
    methods = list(next(iter(files.values()))[0].scores)
    print(f"| nDCG@10 | splits | {' | '.join(f'`{method}`' for method in methods)} |")
    print("|---" * (len(methods) + 2) + "|")
    ratios = []
    for name, trials in files.items():
        drawn = means(trials)
        ratios.append(drawn / drawn[:, [methods.index(baseline)]])
        cells = (
            f"{mean:.3f}" + (f" ({ratio - 1:+.1%})" if method != baseline else "")
            for method, mean, ratio in zip(methods, drawn[0], ratios[-1][0], strict=True)
        )
        print(f"| {name} | {len(trials)} | {' | '.join(cells)} |")
    gains = np.exp(np.log(ratios).mean(axis=0)) - 1
    low, high = np.quantile(gains[1:], [0.025, 0.975], axis=0)
    cells = (
        f"{gains[0, n]:+.1%} ({low[n]:+.1%} to {high[n]:+.1%})" if method != baseline else ""
        for n, method in enumerate(methods)
    )
    print(f"| geometric mean | | {' | '.join(cells)} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--early", action="store_true", help="use the splits for making choices")
    arguments = parser.parse_args()
    part = 0 if arguments.early else 1
    lists = {}
    for name, dates in LIST_SPLITS.items():
        counted = count(read_file(arguments.directory / f"{name}.jsonl.gz"), DAY)
        lists[name] = [list_trial(split) for split in splits(counted, dates[part])]
    print_table(lists, "tfidf")


if __name__ == "__main__":
    main()
