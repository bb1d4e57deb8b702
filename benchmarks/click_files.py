"""The public files of clicks that recommendations are judged on, with their splits."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from stream.evaluation.split import DAY, Split
from stream.events.files.read import read_file
from stream.events.times import unix_time
from stream.pipeline.catalogue import CATALOGUE
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.replay import count


class ClickFile(NamedTuple):
    kind: str
    # Each is a split and its days of testing. No early test period reaches the later split.
    early: tuple[str, float]
    later: tuple[str, float]


FILES = {
    "globo": ClickFile("item", ("2017-10-04", 2), ("2017-10-10", 7)),
    "movietweetings_100k": ClickFile("item", ("2013-05-10", 28), ("2013-06-07", 28)),
    "ira_2015": ClickFile("tag", ("2015-11-13", 21), ("2015-12-04", 28)),
    "ira_2016": ClickFile("tag", ("2016-11-13", 21), ("2016-12-04", 28)),
}


def splits(paths: list[Path], *, early: bool) -> Iterator[tuple[str, Split, RecommendConfig]]:
    for path in paths:
        name = path.name.partition(".")[0]
        file = FILES[name]
        day, days = file.early if early else file.later
        split = Split.choose(count(read_file(path), DAY), unix_time(day), 64, days)
        if name.startswith("movie"):
            split = replace(split, catalogue=_genres(path))
        yield name, split, RecommendConfig(file.kind)


def _genres(path: Path) -> pa.Table:
    """A catalogue of the films' genres, which does not give away a film before it is rated."""
    films = {
        item: [concept for concept in concepts if concept.startswith("genre:")]
        for chunk in read_file(path)
        for item, concepts in zip(
            *chunk.batch.accepted.select(["item", "concepts"]).to_pydict().values(), strict=True
        )
    }
    fixed = {"labels": [], "withdrawn": False, "extracted": True}
    rows = [{"item": item, "concepts": genres} | fixed for item, genres in films.items()]
    return pa.Table.from_pylist(rows, CATALOGUE)
