"""`evaluate --items` on the later splits of the public files of clicks, as a Markdown table.

python -m benchmarks.next_click globo.jsonl DIRECTORY/{movie,ira}*.jsonl.gz
"""

import argparse
from pathlib import Path

from benchmarks.click_files import splits
from stream.evaluation.items import BASELINE, READERS, judge_items
from stream.pipeline.neighbours import SimilarityConfig
from stream.settings.values import spell_duration

EVERY = 900


def row(name: str, methods: dict, half_life: int) -> str:
    ours, theirs = methods["default"], methods[BASELINE]
    base, gain = theirs["ndcg@10"], ours[f"vs_{BASELINE}"]["ndcg@10"]
    ratio, low, high = (1 + gain[key] / base for key in ("difference", "low", "high"))
    cells = [
        name,
        f"{ours['ndcg@10']:.3f}",
        f"{base:.3f} ({spell_duration(half_life)})",
        f"{ratio:.2f} ({low:.2f} to {high:.2f})",
        *(f"{ours[key]:.2f} / {theirs[key]:.2f}" for key in ("hit_rate@10", "coverage")),
        f"{ours['median_age'] / 3600:,.1f} / {theirs['median_age'] / 3600:,.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--early", action="store_true", help="use the splits for making choices")
    options = parser.parse_args()
    print("| | ranker | most read | ratio | hit rate | coverage | median age, hours |")
    print("|---" * 7 + "|")
    for name, split, config in splits(options.files, early=options.early):
        figures = judge_items(split, SimilarityConfig(), config, EVERY).next_click
        live, published = figures["live"], figures["published"]
        print(row(f"{name}, live", live["all"]["methods"], live["half_life"]))
        for readers in READERS if name == "globo" else ():
            print(row(f"- {readers}", live[readers]["methods"], live["half_life"]))
        print(row(f"{name}, published", published["all"]["methods"], published["half_life"]))
        methods = live["all"]["methods"]
        for part in (part for part in ("vote", "match") if f"no_{part}" in methods):
            gain = methods["default"]["ndcg@10"] / methods[f"no_{part}"]["ndcg@10"] - 1
            print(f"| - what the {part} adds, live | | | {gain:+.1%} | | | |", flush=True)


if __name__ == "__main__":
    main()
