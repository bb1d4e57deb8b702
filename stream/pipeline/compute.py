"""From a window's counts to its outputs: the one sequence of stages, on one machine or on Ray.

Refresh, replay, `evaluate` and the Python API all come through here. This module sees names and
finished lists; counts and vectors stay with the backend, and `tasks.py` has the work on them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stream.model.recommend.scoring import VOTERS
from stream.model.threads import usable_cores
from stream.pipeline import tasks
from stream.pipeline.backend import Backend, InProcess, Pending
from stream.pipeline.catalogue import NO_CATALOGUE, hiding_withdrawn
from stream.pipeline.erasure import Erasures
from stream.pipeline.neighbours import Lists, SimilarityConfig, Voters, assemble
from stream.pipeline.profiles import Population, united
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.recommend.everyone import Recommendations
from stream.pipeline.tasks import Job, Part
from stream.runtime import timed
from stream.timeline.window import Window


@dataclass(frozen=True)
class Outputs:
    lists: Lists
    recommendations: Recommendations | None  # None if the window has no item of the chosen kind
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
    return run_stages(backend, job, [lambda: counts], {} if stages is None else stages)


def run_stages(
    backend: Backend,
    job: Job,
    parts: Sequence[Part],
    stages: dict[str, float],
    on_lists: Callable[[Lists], None] = lambda lists: None,
) -> Outputs:
    """The outputs, the same bit for bit however the counts are ordered, chunked and divided.

    `stages` receives the wall seconds of each stage. `on_lists` is called once, with the lists of
    similar users, so that they need not wait for the recommendations.
    """
    job = job._replace(erasures=job.erasures.since(job.window.start))
    shared_job = backend.share(job)
    with timed(stages, "load"):
        loads = [backend.start(tasks.load, shared_job, part, results=4) for part in parts]
        sizes, counts, labels, item_counts = map(list, zip(*loads, strict=True))
        ranking = any(backend.fetch(sizes)) or _offers_unread(job)
        handles, unnamed = backend.fetch(backend.start(tasks.read_labels, shared_job, *labels))
    if unnamed:
        job = job._replace(erasures=job.erasures.hiding_mentions(unnamed))
        shared_job = backend.share(job)

    with timed(stages, "profiles"):
        profiles = [
            backend.start(tasks.build_profiles, shared_job, rows, results=2) for rows in counts
        ]
        del loads, counts, labels  # a backend frees a result once nothing refers to it

    lists, voters = _find_lists(backend, job, shared_job, profiles, VOTERS * ranking, stages)
    on_lists(lists)

    recommendations = None
    if ranking:
        with timed(stages, "recommend"):
            recommendations = backend.fetch(
                backend.start(tasks.recommend, shared_job, lists.users, voters, *item_counts)
            )
    return Outputs(lists, recommendations, handles, bool(len(job.catalogue)))


def _offers_unread(job: Job) -> bool:
    return bool(job.recommending and job.recommending.kind == "item" and len(job.catalogue))


def _find_lists(
    backend: Backend,
    job: Job,
    shared_job: Pending,
    profiles: list[Pending],
    voters: int,
    stages: dict[str, float],
) -> tuple[Lists, Voters]:
    """Empties `profiles` once they are embedded, as the search needs the memory more."""
    config = job.config
    with timed(stages, "profiles"):
        population, members, concepts = united(backend.fetch([one for one, _ in profiles]))
    filled = [part for part, rows in enumerate(members) if len(rows)]
    if not filled:
        return assemble(population, [], config, voters)

    with timed(stages, "embed"):
        signals = [(profiles[part][1], backend.share(concepts[part])) for part in filled]
        vectors = _embed(backend, shared_job, population, signals)
        del profiles[:], signals

    with timed(stages, "index"):
        index, order = backend.start(
            tasks.build_index,
            shared_job,
            population.listable(config.min_active, job.erasures),
            population.unnameable(name_items=config.name_items),
            max(config.top, voters),
            [members[part] for part in filled],
            *vectors,
            results=2,
        )
        del vectors
        backend.wait([index])

    with timed(stages, "search"):
        blocks = backend.blocks(len(population.members))
        found = [backend.start(tasks.search, shared_job, index, order, block) for block in blocks]
        backend.wait(found)

    with timed(stages, "explain"):
        reasons = [backend.start(tasks.explain, shared_job, index, block) for block in found]
        del index
        results = zip(map(backend.fetch, found), map(backend.fetch, reasons), strict=True)
        return assemble(population, results, config, voters)


def _embed(
    backend: Backend, job: Pending, population: Population, parts: list[tuple[Pending, Pending]]
) -> list[Pending]:
    """Each part's vectors, weighed by how many users have each feature in all the parts."""
    counted = [backend.start(tasks.count_features, job, *part) for part in parts]
    sizes = len(population.concepts), len(population.members)
    known = backend.start(tasks.add_frequencies, *sizes, *counted)
    del counted
    vectors = [backend.start(tasks.weigh_features, job, *part, known) for part in parts]
    backend.wait(vectors)
    return vectors
