"""The work of each stage, in the order of `run_stages`. A task may run on another machine."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.model import vectors
from stream.model.arrays import Ints, Mask
from stream.model.search.exact import locality_order
from stream.model.signals import Signals
from stream.model.similarities import SIMILARITIES
from stream.model.vectors import Frequencies, SharedFeatures, Vectors
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import (
    hidden_handles,
    only_labels,
    read_handles,
    without_labels,
)
from stream.pipeline.neighbours import NeighbourIndex, SearchResult, SimilarityConfig, Voters
from stream.pipeline.profiles import Profiles, read_profiles
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.recommend.everyone import Recommendations, recommend_to_all
from stream.pipeline.recommend.recommender import Recommender
from stream.pipeline.recommend.state import rows_to_rank
from stream.timeline.window import Window

# Reads some users' counts. No user is in two parts.
type Part = Callable[[], pa.Table]


class Job(NamedTuple):
    window: Window
    config: SimilarityConfig
    recommending: RecommendConfig | None
    erasures: Erasures  # with the catalogue's withdrawn items among the hidden
    threads: int  # for each task
    catalogue: pa.Table = NO_CATALOGUE


def load(job: Job, part: Part) -> tuple[int, pa.Table, pa.Table, pa.Table]:
    """A part's number of item rows, its counts, and those for labels and recommending."""
    everything, window = part(), job.window
    counts = without_labels(everything)
    labels = ranked = counts.schema.empty_table()
    reads = 0
    if job.recommending or job.erasures.hidden:
        labels = only_labels(everything)
    if config := job.recommending:
        ranked = rows_within(rows_to_rank(everything, config, job.catalogue), window, refusals=True)
        reads = len(rows_within(rows_of_kinds(without_labels(ranked), [config.kind]), window))
    return reads, counts, labels, ranked


def read_labels(job: Job, *parts: pa.Table) -> tuple[dict[str, str], list[str]]:
    """The handles to show, and those of hidden users."""
    source = pa.concat_tables(parts), job.window, job.erasures
    return read_handles(*source), hidden_handles(*source)


def build_profiles(job: Job, counts: pa.Table) -> Profiles:
    kinds = job.config.kinds
    return read_profiles(counts, job.window, kinds, job.erasures, job.threads, job.catalogue)


def count_features(job: Job, signals: list[Signals], concepts: Ints) -> list[Frequencies]:
    similarity = SIMILARITIES[job.config.similarity]
    return vectors.count(_renumbered(signals, concepts), similarity, job.config.level, job.threads)


def add_frequencies(concepts: int, users: int, *parts: list[Frequencies]) -> list[SharedFeatures]:
    return [Frequencies.add(layout).shared(concepts, users) for layout in zip(*parts, strict=True)]


def weigh_features(
    job: Job, signals: list[Signals], concepts: Ints, known: list[SharedFeatures]
) -> Vectors:
    similarity, level = SIMILARITIES[job.config.similarity], job.config.level
    return vectors.weigh(_renumbered(signals, concepts), similarity, level, known, job.threads)


def build_index(
    job: Job, listable: Mask, unnamed: Mask, depth: int, places: list[Ints], *parts: Vectors
) -> tuple[NeighbourIndex, Ints]:
    """The index, and an order of the users whose blocks each read little of it."""
    everyone, fast = vectors.interleaved(parts, places), job.config.search == "fast"
    built = NeighbourIndex.build(everyone, listable, unnamed, depth, job.threads, fast=fast)
    return built, locality_order(everyone, built.index, np.arange(len(listable)), job.threads)


def search(job: Job, index: NeighbourIndex, order: Ints, block: slice) -> SearchResult:
    return index.search(order[block], job.config.top, job.threads)


def explain(job: Job, index: NeighbourIndex, found: SearchResult) -> Ints:
    return index.explain(found.neighbours, job.config.top, job.threads)


def recommend(job: Job, users: pa.Array, voters: Voters, *parts: pa.Table) -> Recommendations:
    assert job.recommending  # without that, `load` gives no items
    recommender = Recommender(
        pa.concat_tables(parts),
        job.window,
        job.recommending,
        job.erasures,
        job.catalogue,
        fitted=True,
    )
    # Only the published list votes, as that is all that a live request has.
    voters = voters._replace(scores=voters.scores[:, : job.config.top])
    return recommend_to_all(recommender, users, voters, job.threads)


def _renumbered(signals: list[Signals], concepts: Ints) -> list[Signals]:
    """With the numbers that concepts have over all parts, which keep their order."""
    if concepts[-1] == len(concepts) - 1:
        return signals
    return [replace(chunk, concepts=concepts[chunk.concepts]) for chunk in signals]
