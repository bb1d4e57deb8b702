"""All that a window's counts give: the one path that refresh, replay and the Python API call."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from stream.model.blend import VOTERS
from stream.model.threads import usable_cores
from stream.pipeline.display import read_handles, read_titles, without_display
from stream.pipeline.erasure import Erasures
from stream.pipeline.kinds import rows_of_kinds, rows_within
from stream.pipeline.lists import Lists, Recipe, similar_users
from stream.pipeline.recommendations import Catalogue, ItemRecipe, Recommendations, compacted
from stream.pipeline.window import Window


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
    recipe: Recipe,
    recommending: ItemRecipe | None,
    erasures: Erasures,
    stages: dict[str, float] | None = None,
) -> Outputs:
    """The outputs for a window, the same bit for bit whatever the order and chunking of `counts`.

    Without `recommending`, items are left out. `stages` receives the wall seconds of each stage
    of `similar_users`, and of recommend.
    """
    titles, handles = read_titles(counts, window, erasures), read_handles(counts, window)
    counts = without_display(counts)
    shared = rows_within(rows_of_kinds(counts, [recommending.kind]), window) if recommending else ()
    if recommending is None or not len(shared):
        lists = similar_users(counts, window, recipe, erasures.hides, stages)
        return Outputs(lists, None, [], titles, handles)

    wide = replace(recipe, top=max(recipe.top, VOTERS))
    lists = similar_users(counts, window, wide, erasures.hides, stages)
    began = time.perf_counter()
    catalogue = Catalogue.read(shared, lists.users, window, recommending.max_age, erasures)
    threads = recipe.threads or usable_cores()
    recommendations = catalogue.recommend(lists, recommending, titles, threads)
    trending = catalogue.trending()
    if stages is not None:
        stages["recommend"] = time.perf_counter() - began
    return Outputs(_shortened(lists, recipe.top), recommendations, trending, titles, handles)


def _shortened(lists: Lists, top: int) -> Lists:
    named, because = compacted(lists.because[:, :top], len(lists.reasons))
    return replace(
        lists,
        neighbours=np.ascontiguousarray(lists.neighbours[:, :top]),
        scores=np.ascontiguousarray(lists.scores[:, :top]),
        because=because,
        reasons=lists.reasons.filter(named),
    )
