"""The stages from the shards' profiles to every user's list of similar users.

Signals, vectors and lists are divided by shard, concepts by ranges of their names, and the index
into parts of several shards. In one process there is one of each.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stream.model.arrays import Ints, Mask, bounds_of
from stream.model.search import neighbours, recall_of
from stream.model.threads import blocks
from stream.pipeline import tasks
from stream.pipeline.backend import Backend, Pending
from stream.pipeline.concepts import Concepts, cuts_between
from stream.pipeline.neighbours import Found, Summary
from stream.pipeline.profiles import Placing, Population, united
from stream.pipeline.tasks import Job
from stream.runtime import timed


class Ranges(NamedTuple):
    """The window's concepts."""

    names: list[Pending]  # by range
    bounds: Ints  # range -> its run of the concepts' numbers
    unnamed: Mask  # concept -> whether it is never given as a reason


class Block(NamedTuple):
    """The users of one chain of tasks, which visits each part of the index."""

    shard: int  # among those that have members
    rows: slice
    users: Ints


class ShardLists(NamedTuple):
    summary: Summary
    lists: list[Pending]  # by shard
    voters: list[Pending]


def find_lists(
    backend: Backend,
    job: Job,
    profiles: list[list[Pending]],
    voter_count: int,
    stages: dict[str, float],
) -> ShardLists:
    """`profiles` is from `tasks.build_profiles`. It is emptied, as the search needs the memory."""
    config, shared_job = job.config, backend.share(job)
    with timed(stages, "profiles"):
        population, placings = united(backend.fetch([shard[0] for shard in profiles]))
        lists_from = partial(_make_lists, backend, job, population, placings, voter_count)
        filled = [one[1:] for one, own in zip(profiles, placings, strict=True) if len(own.members)]
        members = [own.members for own in placings if len(own.members)]
        if not filled:
            return lists_from([], Ranges([], np.zeros(1, np.int64), np.zeros(0, np.bool_)), None)
        samples, concepts, signals = _columns(filled)
        ranges, numbers = _number_concepts(backend, shared_job, backend.fetch(samples), concepts)
        del profiles[:], filled, concepts

    with timed(stages, "embed"):
        shards = _embed(backend, shared_job, signals, numbers, members, ranges.bounds)
        del signals, numbers

    with timed(stages, "index"):
        listable = backend.share(population.listable(config.min_active, job.erasures))
        fast = config.search == "fast"  # whose lists would depend on the parts
        count = 1 if fast else min(backend.index_parts(population.components), len(shards))
        build = partial(backend.start, tasks.build_index, shared_job, listable)
        parts = [build(max(config.top, voter_count), *shards[part::count]) for part in range(count)]
        backend.wait(parts)
        recall = backend.fetch(backend.start(recall_of, parts[0])) if fast else None

    def through_parts(task: Callable[..., Any], block: Block, *more: Pending) -> Pending:
        """Blocks start at different parts, so that every node that holds one has work."""
        result, own = None, (shared_job, shards[block.shard], block.rows, *more)
        for step in range(count):
            result = backend.start(task, *own, parts[(block.shard + step) % count], result)
        return result

    with timed(stages, "search"):
        work = list(_blocks(members, backend.block_size(len(population.members))))
        found = [
            backend.start(neighbours, through_parts(tasks.search, block), block.users)
            for block in work
        ]
        backend.wait(found)

    with timed(stages, "explain"):
        unnamed = backend.share(ranges.unnamed)
        explained: list[list[Pending]] = [[] for _ in members]
        for block, own in zip(work, found, strict=True):
            reasons = through_parts(tasks.explain, block, own, unnamed)
            explained[block.shard].append(backend.start(Found, block.users, own, reasons))
        del shards[:], parts[:]
        return lists_from(explained, ranges, recall)


def _make_lists(
    backend: Backend,
    job: Job,
    population: Population,
    placings: list[Placing],
    voter_count: int,
    explained: list[list[Pending]],
    ranges: Ranges,
    recall: float | None,
) -> ShardLists:
    """`explained` has the blocks of each shard that has members."""
    concepts, remaining = backend.start(tasks.join_names, *ranges.names), iter(explained)
    common = backend.share(job), backend.share(population), concepts, voter_count
    make = partial(backend.split, 2, tasks.make_lists, *common)
    lists, voters = _columns(
        [make(own.users, *(next(remaining) if len(own.members) else ())) for own in placings]
    )
    backend.wait(lists)
    least = population.least_active(job.config.min_active)
    summary = Summary(population.users, len(ranges.unnamed), population.components, recall, least)
    return ShardLists(summary, lists, voters)


def _number_concepts(
    backend: Backend, job: Pending, samples: list[list[str]], concepts: list[Pending]
) -> tuple[Ranges, list[Pending]]:
    """Also, for each shard, the numbers of its concepts."""
    count, cuts = len(concepts), cuts_between(samples)
    pieces = _columns([backend.split(count, Concepts.divided, own, cuts) for own in concepts])
    names, marks, *places = _columns(
        [backend.split(2 + count, tasks.number_range, job, *own) for own in pieces]
    )
    marks = backend.fetch(marks)
    bounds = bounds_of(np.array([len(own) for own in marks]))
    numbers = [backend.start(tasks.join_ranges, bounds, *own) for own in places]
    return Ranges(names, bounds, np.concatenate(marks)), numbers


def _embed(
    backend: Backend,
    job: Pending,
    signals: list[Pending],
    numbers: list[Pending],
    members: list[Ints],
    ranges: Ints,
) -> list[Pending]:
    """Each shard's vectors, weighed by how many users have each feature in all the shards."""
    shards = list(zip(signals, numbers, strict=True))
    counted = [
        backend.split(len(ranges) - 1, tasks.count_features, job, *shard, ranges)
        for shard in shards
    ]
    shared = [backend.start(tasks.add_frequencies, *own) for own in _columns(counted)]
    del counted
    known = backend.start(tasks.number_features, int(ranges[-1]), sum(map(len, members)), *shared)
    vectors = [
        backend.start(tasks.weigh_features, job, *shard, known, users)
        for shard, users in zip(shards, members, strict=True)
    ]
    backend.wait(vectors)
    return vectors


def _blocks(members: list[Ints], size: int) -> Iterator[Block]:
    for shard, users in enumerate(members):
        for rows in blocks(len(users), size):
            yield Block(shard, rows, users[rows])


def _columns(rows: list[list[Pending]]) -> list[list[Pending]]:
    return [list(column) for column in zip(*rows, strict=True)]
