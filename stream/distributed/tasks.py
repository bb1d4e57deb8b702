"""What Ray's workers run, in the order of a refresh. Each task takes one core."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.model import vectors
from stream.model.arrays import Ints, Mask
from stream.model.recommend.shares import TRENDING_INTERVALS
from stream.model.search.exact import kindred_order
from stream.model.signals import Signals
from stream.model.similarities import SIMILARITIES
from stream.model.vectors import Frequencies, SharedFeatures
from stream.pipeline import compute as outputs
from stream.pipeline.counts import has_more_than_items, rows_within
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import only_display, read_handles, read_titles, without_display
from stream.pipeline.neighbours import NeighbourIndex, SearchResult, SimilarityConfig, Voters
from stream.pipeline.profiles import Profiles, read_profiles
from stream.pipeline.recommendations import Recommendations, RecommendConfig
from stream.pipeline.trending import trending_concepts
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.sealing import Entry, Sealer
from stream.timeline.window import Window


class Job(NamedTuple):
    window: Window
    config: SimilarityConfig
    recommending: RecommendConfig
    erasures: Erasures


class Holdings(NamedTuple):
    """What must be known of every shard before any is embedded."""

    more_than_items: bool
    recommendable: bool


def load_shard(
    job: Job, settings: Settings, entries: Sequence[tuple[int, int, Entry]]
) -> tuple[Holdings, pa.Table, pa.Table, pa.Table, pa.Table]:
    """A shard's counts, then apart those of display text, of items, and of the last intervals."""
    with closing(Store(settings)) as store:
        everything = Sealer(store).read(entries)
    window, counts = job.window, without_display(everything)
    shared = outputs.recommended_rows(counts, window, job.recommending)
    recent = rows_within(counts, replace(window, length=min(window.length, TRENDING_INTERVALS)))
    holdings = Holdings(has_more_than_items(counts, window), len(shared) > 0)
    return holdings, counts, only_display(everything), shared, recent


def index_shard(job: Job, counts: pa.Table, items_stand_in: bool) -> Profiles:
    unnamed = outputs.unnamed_concepts(job.erasures)
    kinds = job.config.kinds
    return read_profiles(counts, job.window, kinds, 1, unnamed, items_stand_in=items_stand_in)


def count_shard(job: Job, signals: list[Signals], concepts: Ints) -> list[Frequencies]:
    similarity = SIMILARITIES[job.config.similarity]
    return vectors.count(_renumbered(signals, concepts), similarity, job.config.level, 1)


def add_frequencies(concepts: int, users: int, *shards: list[Frequencies]) -> list[SharedFeatures]:
    return [Frequencies.add(parts).shared(concepts, users) for parts in zip(*shards, strict=True)]


def embed_shard(
    job: Job, signals: list[Signals], concepts: Ints, known: list[SharedFeatures]
) -> vectors.Vectors:
    similarity = SIMILARITIES[job.config.similarity]
    return vectors.weigh(_renumbered(signals, concepts), similarity, job.config.level, known, 1)


def build_finder(
    job: Job, listable: Mask, unnamed: Mask, depth: int, places: list[Ints], *parts: vectors.Vectors
) -> tuple[NeighbourIndex, Ints]:
    """The index, and an order of the users whose blocks each read little of it."""
    everyone, fast = vectors.interleaved(parts, places), job.config.search == "fast"
    finder = NeighbourIndex.build(everyone, listable, unnamed, depth, 1, fast=fast)
    return finder, kindred_order(everyone, finder.index, np.arange(len(listable)), 1)


def search_block(finder: NeighbourIndex, order: Ints, block: slice, top: int) -> SearchResult:
    return finder.find(order[block], top, 1, {})


def read_display(job: Job, *shards: pa.Table) -> tuple[dict[str, str], dict[str, str]]:
    rows = pa.concat_tables(shards)
    return read_titles(rows, job.window, job.erasures), read_handles(rows, job.window)


def find_trends(job: Job, *shards: pa.Table) -> list[tuple[str, int, list[int]]]:
    return trending_concepts(pa.concat_tables(shards), job.window, job.erasures)


def recommend(
    job: Job, users: pa.Array, voters: Voters, titles: Mapping[str, str], *shards: pa.Table
) -> tuple[Recommendations, Sequence[tuple[str, int]]]:
    shared = pa.concat_tables(shards)
    return outputs.recommend(
        shared, job.window, job.recommending, job.erasures, users, voters, titles, 1
    )


def render_block(
    render: Callable[..., Iterator[tuple[list[bytes], list[bytes]]]], rows: Ints
) -> list[tuple[list[bytes], list[bytes]]]:
    return list(render(rows=rows))


def _renumbered(signals: list[Signals], concepts: Ints) -> list[Signals]:
    """With the numbers that concepts have over all shards, which keep their order."""
    return [replace(shard, concepts=concepts[shard.concepts]) for shard in signals]
