"""One refresh as tasks. The driver sees names and finished lists, never counts or vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from stream.distributed import tasks
from stream.distributed.cluster import Cluster, Pending
from stream.model.arrays import Ints
from stream.model.recommend.scoring import VOTERS
from stream.model.threads import blocks
from stream.pipeline.compute import Outputs
from stream.pipeline.messages.changes import TopicUpdate
from stream.pipeline.neighbours import Lists, Voters, assemble
from stream.pipeline.profiles import united
from stream.runtime import timed
from stream.settings import Settings
from stream.store.sealing import Entry

# Blocks are small enough to spread evenly and to be cheap to lose, and large beside a task's cost.
BLOCKS = 16
MAX_BLOCK_USERS = 10_000


def compute_on(
    cluster: Cluster,
    settings: Settings,
    entries: Sequence[tuple[int, int, Entry]],
    job: tasks.Job,
    stages: dict[str, float],
) -> tuple[Outputs, list[tuple[str, int, list[int]]]]:
    """What `compute` and `trending_concepts` give for the sealed blocks `entries`."""
    # Workers learn how to reach Redis, and no other secret.
    access = Settings.model_construct(
        redis=settings.redis, name=settings.name, shards=settings.shards
    )
    shared_job = cluster.share(job)
    shards = [list(own) for _, own in groupby(entries, itemgetter(0))] or [[]]
    with timed(stages, "index"):
        loads = [cluster.start(tasks.load_shard, shared_job, access, s, results=5) for s in shards]
        holdings, counts, texts, shared, recent = map(list, zip(*loads, strict=True))
        display = cluster.start(tasks.read_display, shared_job, *texts)
        trends = cluster.start(tasks.find_trends, shared_job, *recent)
        more_than_items, recommendable = map(any, zip(*cluster.fetch(holdings), strict=True))
        profiles = [
            cluster.start(tasks.index_shard, shared_job, rows, not more_than_items, results=2)
            for rows in counts
        ]
        del loads, counts, texts, recent  # Ray frees a result once nothing refers to it

    depth = VOTERS * recommendable
    lists, voters = _lists(cluster, job, shared_job, profiles, depth, stages)
    titles, handles = cluster.fetch(display)
    if not recommendable:
        return Outputs(lists, None, [], titles, handles), cluster.fetch(trends)
    with timed(stages, "recommend"):
        items = cluster.start(tasks.recommend, shared_job, lists.users, voters, titles, *shared)
        recommendations, trending = cluster.fetch(items)
    return Outputs(lists, recommendations, trending, titles, handles), cluster.fetch(trends)


def rendered_on(cluster: Cluster, update: TopicUpdate) -> TopicUpdate:
    """The same messages, rendered by tasks a little ahead of their reader."""

    def render(*arguments: Any, rows: Ints, **fields: Any) -> Iterator[Any]:
        if len(rows):
            shared = cluster.share(partial(update.render, *arguments, **fields))
            calls = ((shared, rows[block]) for block in _blocks(len(rows)))
            for chunks in cluster.each(tasks.render_block, calls):
                yield from chunks

    return update._replace(render=render)


def _lists(
    cluster: Cluster,
    job: tasks.Job,
    shared_job: Pending,
    profiles: list[Pending],
    voters: int,
    stages: dict[str, float],
) -> tuple[Lists, Voters]:
    config = job.config
    with timed(stages, "index"):
        population, places, concepts = united(
            cluster.fetch([population for population, _ in profiles])
        )
    filled = [shard for shard, rows in enumerate(places) if len(rows)]
    if not filled:
        return assemble(population, [], config, voters)

    with timed(stages, "embed"):
        shards = [(shared_job, profiles[n][1], cluster.share(concepts[n])) for n in filled]
        counted = [cluster.start(tasks.count_shard, *shard) for shard in shards]
        sizes = len(population.concepts), len(population.members)
        known = cluster.start(tasks.add_frequencies, *sizes, *counted)
        parts = [cluster.start(tasks.embed_shard, *shard, known) for shard in shards]
        profiles.clear()
        del shards, counted, known
        cluster.wait(parts)

    with timed(stages, "search"):
        finder, order = cluster.start(
            tasks.build_finder,
            shared_job,
            population.listable(config.min_active, job.erasures.hides),
            population.unnamed,
            max(config.top, voters),
            [places[n] for n in filled],
            *parts,
            results=2,
        )
        del parts
        calls = ((finder, order, block, config.top) for block in _blocks(len(population.members)))
        return assemble(population, cluster.each(tasks.search_block, calls), config, voters)


def _blocks(users: int) -> list[slice]:
    return blocks(users, min(users // BLOCKS + 1, MAX_BLOCK_USERS))
