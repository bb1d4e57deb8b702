"""From a window's counts to its outputs: the one sequence of stages, on one machine or on Ray.

Refresh, replay, `evaluate` and the Python API all come through here. This module and `similar.py`
see only the users. Counts, vectors and lists stay with the backend, and `tasks.py` has the work.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from stream.model.arrays import Floats
from stream.model.recommend.scoring import VOTERS
from stream.model.threads import usable_cores
from stream.pipeline import tasks
from stream.pipeline.backend import Backend, InProcess, Pending
from stream.pipeline.catalogue import NO_CATALOGUE, hiding_withdrawn
from stream.pipeline.erasure import Erasures
from stream.pipeline.neighbours import Lists, SimilarityConfig, Summary
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.recommend.everyone import Recommendations
from stream.pipeline.similar import find_lists
from stream.pipeline.tasks import Job, Part
from stream.runtime import timed
from stream.timeline.window import Window


class Outputs(NamedTuple):
    summary: Summary
    lists: Lists
    recommendations: Recommendations | None  # None if the window has no item of the chosen kind


@dataclass(frozen=True)
class ShardOutputs:
    summary: Summary
    lists: list[Pending]  # by shard
    recommendations: list[Pending]  # none if the window has no item of the chosen kind
    weights: Floats | None  # the ranker's, segments x features
    handles: Mapping[str, str]  # by user
    catalogued: bool  # whether there was a catalogue


def compute(
    counts: pa.Table,
    window: Window,
    config: SimilarityConfig,
    recommending: RecommendConfig | None = None,
    erasures: Erasures | None = None,
    stages: dict[str, float] | None = None,
    catalogue: pa.Table = NO_CATALOGUE,
) -> Outputs:
    """`run_stages` for a table in this process. Without `recommending`, items are left out."""
    backend = InProcess(config.threads or usable_cores())
    erasures = hiding_withdrawn(erasures or Erasures(), catalogue)
    job = Job(window, config, recommending, erasures, backend.threads, catalogue=catalogue)
    made = run_stages(backend, job, [lambda: counts], {} if stages is None else stages)
    return Outputs(made.summary, made.lists[0], next(iter(made.recommendations), None))


def run_stages(
    backend: Backend,
    job: Job,
    parts: Sequence[Part],
    stages: dict[str, float],
    on_lists: Callable[[list[Pending]], None] = lambda lists: None,
) -> ShardOutputs:
    """The outputs, the same bit for bit however the counts are ordered, chunked and divided.

    `stages` receives the wall seconds of each stage. `on_lists` is called once, with the lists of
    similar users, so that they need not wait for the recommendations.
    """
    job = job._replace(erasures=job.erasures.since(job.window.start))
    shared_job = backend.share(job)
    with timed(stages, "load"):
        loads = [backend.split(4, tasks.load, shared_job, part) for part in parts]
        sizes, counts, labels, item_counts = map(list, zip(*loads, strict=True))
        ranking = any(backend.fetch(sizes)) or _offers_unread(job)
        handles, unnamed = backend.fetch(backend.start(tasks.read_labels, shared_job, *labels))
    if unnamed:
        job = job._replace(erasures=job.erasures.hiding_mentions(unnamed))
        shared_job = backend.share(job)

    with timed(stages, "profiles"):
        profiles = [backend.split(4, tasks.build_profiles, shared_job, rows) for rows in counts]
        del loads, counts, labels  # a backend frees a result once nothing refers to it

    summary, lists, voters = find_lists(backend, job, profiles, VOTERS * ranking, stages)
    on_lists(lists)

    recommendations, weights = [], None
    if ranking:
        with timed(stages, "recommend"):
            state, fitted = backend.split(2, tasks.fit_ranker, shared_job, *item_counts)
            now = time.time()  # so that an embargo ends for all shards or for none
            recommendations = [
                backend.start(tasks.recommend, shared_job, state, now, *shard)
                for shard in zip(lists, voters, strict=True)
            ]
            weights = backend.fetch(fitted)
            backend.wait(recommendations)
    return ShardOutputs(summary, lists, recommendations, weights, handles, bool(len(job.catalogue)))


def _offers_unread(job: Job) -> bool:
    wanted = job.recommending and job.recommending.kind == "item"
    return bool(wanted) and not job.catalogue["withdrawn"].to_numpy().all()
