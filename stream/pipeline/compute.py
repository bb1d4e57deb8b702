"""All that a window's counts give: the one path that refresh, replay and the Python API call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from stream.model.recommend.scoring import VOTERS
from stream.model.threads import usable_cores
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.labels import read_handles, read_titles, without_display
from stream.pipeline.neighbours import Lists, SimilarityConfig, Voters, lists_and_voters
from stream.pipeline.profiles import Marker
from stream.pipeline.recommendations import ItemPool, Recommendations, RecommendConfig
from stream.runtime import timed
from stream.timeline.window import Window


@dataclass(frozen=True)
class Outputs:
    lists: Lists
    recommendations: Recommendations | None  # None if the window has no item of the chosen kind
    trending: Sequence[tuple[str, int]]  # items as written, each with its number of users
    titles: Mapping[str, str]  # by item
    handles: Mapping[str, str]  # by user


def compute(
    counts: pa.Table,
    window: Window,
    config: SimilarityConfig,
    recommending: RecommendConfig | None,
    erasures: Erasures,
    stages: dict[str, float] | None = None,
) -> Outputs:
    """The outputs for a window, the same bit for bit whatever the order and chunking of `counts`.

    Without `recommending`, items are left out. `stages` receives the wall seconds of each stage
    of `similar_users`, and of recommend.
    """
    stages = {} if stages is None else stages
    titles, handles = read_titles(counts, window, erasures), read_handles(counts, window)
    counts = without_display(counts)
    shared = recommended_rows(counts, window, recommending)
    depth = VOTERS if len(shared) else 0
    lists, voters = lists_and_voters(
        counts, window, config, depth, erasures.hides, unnamed_concepts(erasures), stages
    )
    if recommending is None or not len(shared):
        return Outputs(lists, None, [], titles, handles)
    with timed(stages, "recommend"):
        threads = config.threads or usable_cores()
        items = recommend(
            shared, window, recommending, erasures, lists.users, voters, titles, threads
        )
    return Outputs(lists, *items, titles, handles)


def unnamed_concepts(erasures: Erasures) -> Marker | None:
    return partial(hidden_concepts, erasures=erasures) if erasures.hidden else None


def recommended_rows(
    counts: pa.Table, window: Window, recommending: RecommendConfig | None
) -> pa.Table:
    if recommending is None:
        return counts.schema.empty_table()
    return rows_within(rows_of_kinds(counts, [recommending.kind]), window)


def recommend(
    shared: pa.Table,
    window: Window,
    recommending: RecommendConfig,
    erasures: Erasures,
    users: pa.Array,
    voters: Voters,
    titles: Mapping[str, str],
    threads: int,
) -> tuple[Recommendations, Sequence[tuple[str, int]]]:
    """The recommendations and the trending items, from what `recommended_rows` gives."""
    pool = ItemPool.read(shared, users, window, recommending.max_age, erasures)
    return pool.recommend(users, voters, recommending, titles, threads), pool.trending()
