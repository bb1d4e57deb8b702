"""The work of each stage, in the order of `run_stages`. A task may run on another machine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.model import search as searching
from stream.model import vectors
from stream.model.arrays import Floats, Ints, Mask
from stream.model.recommend.scoring import VOTERS
from stream.model.search import Index, Neighbours, scoring
from stream.model.search.scoring import REASONS
from stream.model.signals import Signals
from stream.model.similarities import SIMILARITIES
from stream.model.vectors import Frequencies, Group, SharedFeatures
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.concepts import Concepts, merged
from stream.pipeline.counts import rows_of_kinds, rows_within
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import (
    hidden_handles,
    only_labels,
    read_handles,
    without_labels,
)
from stream.pipeline.neighbours import Found, Lists, SimilarityConfig, Voters, assemble
from stream.pipeline.profiles import Population, read_profiles
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.recommend.everyone import Recommendations, recommend_to_all
from stream.pipeline.recommend.state import RankerState, rows_to_rank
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


def build_profiles(
    job: Job, counts: pa.Table
) -> tuple[Population, list[str], Concepts, list[Signals]]:
    """A shard's users, a sample of its concepts, all of them, and its signals."""
    population, concepts, chunks = read_profiles(
        counts, job.window, job.config.kinds, job.erasures, job.threads, job.catalogue
    )
    return population, concepts.sample(), concepts, chunks


def number_range(job: Job, *shards: Concepts) -> list[object]:
    """A range's names, the marks of those that are no reason, and each shard's places in it."""
    concepts, places = merged(shards)
    return [concepts.names, concepts.unnameable(name_items=job.config.name_items), *places]


def join_ranges(bounds: Ints, *places: Ints) -> Ints:
    """The number over all ranges of each of a shard's concepts."""
    return np.concatenate([own + int(low) for own, low in zip(places, bounds[:-1], strict=True)])


def count_features(
    job: Job, signals: list[Signals], concepts: Ints, ranges: Ints
) -> list[tuple[Frequencies, ...]]:
    """For each range of concepts, a shard's frequencies in each of the similarity's layouts."""
    similarity, level = SIMILARITIES[job.config.similarity], job.config.level
    layouts = vectors.count(_renumbered(signals, concepts), similarity, level, job.threads)
    return list(zip(*(layout.divided(ranges) for layout in layouts), strict=True))


def add_frequencies(*shards: Sequence[Frequencies]) -> list[Frequencies]:
    return [Frequencies.add(layout).shared() for layout in zip(*shards, strict=True)]


def number_features(concepts: int, users: int, *ranges: list[Frequencies]) -> list[SharedFeatures]:
    layouts = zip(*ranges, strict=True)
    return [Frequencies.add(layout).numbered(concepts, users) for layout in layouts]


def weigh_features(
    job: Job, signals: list[Signals], concepts: Ints, known: list[SharedFeatures], users: Ints
) -> Group:
    similarity, level = SIMILARITIES[job.config.similarity], job.config.level
    signals = _renumbered(signals, concepts)
    return Group(vectors.weigh(signals, similarity, level, known, job.threads), users)


def build_index(job: Job, listable: Mask, depth: int, *shards: Group) -> Index:
    group = vectors.interleaved(shards)
    if job.config.search == "exact":
        return searching.build_index(group, listable[group.users], depth, job.threads)
    # What the fast search finds depends on its depth, and lists must not depend on whether
    # recommendations are made with them.
    index = searching.build_index(group, listable[group.users], max(depth, VOTERS), job.threads)
    return searching.fastest(index, job.config.top, job.threads)


def search(job: Job, shard: Group, rows: slice, index: Index, earlier: Ints | None) -> Ints:
    return searching.search(shard.block(rows).vectors, index, earlier, job.threads)


def explain(
    job: Job,
    shard: Group,
    rows: slice,
    found: Neighbours,
    unnamed: Mask,
    index: Index,
    earlier: Ints | None,
) -> Ints:
    """The reasons for the published neighbours who are in this index, added to the `earlier`."""
    listed = found.users[:, : job.config.top]
    because = np.full((*listed.shape, REASONS), -1, np.int32) if earlier is None else earlier.copy()
    group = searching.exact_of(index).group
    scoring.explain(shard.block(rows).vectors, listed, group, unnamed, because, job.threads)
    return because


def join_names(*ranges: pa.Array) -> pa.ChunkedArray:
    return pa.chunked_array(ranges, pa.string())


def make_lists(
    job: Job,
    population: Population,
    concepts: pa.ChunkedArray,
    voter_count: int,
    users: Ints,
    *blocks: Found,
) -> tuple[Lists, Voters]:
    return assemble(population, users, blocks, concepts, job.config, voter_count)


def fit_ranker(job: Job, *parts: pa.Table) -> tuple[RankerState, Floats]:
    """The ranker for all shards, and its weights."""
    assert job.recommending  # without that, `load` gives no items
    counts = pa.concat_tables(parts)
    state = RankerState(
        counts, job.window, job.recommending, job.erasures, job.catalogue, fitted=True
    )
    return state, state.ranker.weights


def recommend(
    job: Job, state: RankerState, now: float, lists: Lists, voters: Voters
) -> Recommendations:
    return recommend_to_all(state, lists, voters, now, job.threads)


def _renumbered(signals: list[Signals], concepts: Ints) -> list[Signals]:
    """With the numbers that concepts have over all parts, which keep their order."""
    if concepts[-1] == len(concepts) - 1:
        return signals
    return [replace(chunk, concepts=concepts[chunk.concepts]) for chunk in signals]
