"""The stages from the shards' profiles to every user's list of similar users.

Signals and vectors are divided by shard, concepts by ranges of their names, and the index into
parts of several shards. In one process there is one of each.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream.model.arrays import Ints, Mask, bounds_of
from stream.model.search import neighbours, recall_of
from stream.model.threads import blocks
from stream.pipeline import tasks
from stream.pipeline.backend import Backend, Pending
from stream.pipeline.concepts import Concepts, cuts_between
from stream.pipeline.neighbours import Lists, Voters, assemble
from stream.pipeline.profiles import united
from stream.pipeline.tasks import Job
from stream.runtime import timed


class Ranges(NamedTuple):
    """The window's concepts."""

    names: list[Pending]  # by range
    bounds: Ints  # range -> its run of the concepts' numbers
    unnamed: Mask  # concept -> whether it is never given as a reason


class Block(NamedTuple):
    """The users of one chain of tasks, which visits each part of the index."""

    shard: int
    rows: slice
    users: Ints


def find_lists(
    backend: Backend, job: Job, profiles: list[list[Pending]], voters: int, stages: dict[str, float]
) -> tuple[Lists, Voters]:
    """`profiles` is from `tasks.build_profiles`. It is emptied, as the search needs the memory."""
    config, shared_job = job.config, backend.share(job)
    with timed(stages, "profiles"):
        population, members = united(backend.fetch([shard[0] for shard in profiles]))
        filled = [shard[1:] for shard, own in zip(profiles, members, strict=True) if len(own)]
        members = [own for own in members if len(own)]
        if not filled:
            return assemble(population, [], 0, lambda _: pa.array([], pa.string()), config, voters)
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
        parts = [build(max(config.top, voters), *shards[part::count]) for part in range(count)]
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
        reasons = [
            through_parts(tasks.explain, block, own, unnamed)
            for block, own in zip(work, found, strict=True)
        ]
        del shards[:], parts[:]
        users = (block.users for block in work)
        results = zip(users, map(backend.fetch, found), map(backend.fetch, reasons), strict=True)
        names_of = partial(_names, backend, ranges)
        known = len(ranges.unnamed)
        return assemble(population, results, known, names_of, config, voters, recall)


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


def _names(backend: Backend, ranges: Ranges, wanted: Mask) -> pa.Array:
    marks = np.split(wanted, ranges.bounds[1:-1])
    kept = [
        backend.start(tasks.marked_names, *own) for own in zip(ranges.names, marks, strict=True)
    ]
    return pa.concat_arrays(backend.fetch(kept))


def _columns(rows: list[list[Pending]]) -> list[list[Pending]]:
    return [list(column) for column in zip(*rows, strict=True)]
