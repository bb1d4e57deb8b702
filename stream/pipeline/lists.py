"""From a table of counts to every user's list of similar users."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stream.model.arrays import Floats, Ints, Mask, renumbering
from stream.model.because import REASONS, explain
from stream.model.search import nearest
from stream.model.signals import Signals
from stream.model.similarities import SIMILARITIES
from stream.model.threads import in_threads, usable_cores
from stream.model.vectors import embed
from stream.pipeline.profiles import read_profiles
from stream.pipeline.window import Window

# With fewer intervals of data than this, too few users have had the time to come back.
MIN_ACTIVE_FROM = 8


@dataclass(frozen=True)
class Recipe:
    """What shapes the lists. No `kinds` means the default rule; no `threads`, every usable core."""

    similarity: str = "multiscale"
    level: int = 3
    top: int = 20
    min_active: int = 2
    kinds: tuple[str, ...] = ()
    threads: int | None = None


@dataclass(frozen=True)
class Lists:
    """A list for every user with a count in the window, best neighbour first."""

    similarity: str
    users: pa.Array  # in code point order
    neighbours: Ints  # users x top, places in `users`, padded with -1
    scores: Floats  # users x top, rounded to six decimals, padded with 0
    because: Ints  # users x top x 3, places in `reasons`, padded with -1
    reasons: pa.Array  # the concepts that `because` names
    concepts: int  # how many concepts took part
    components: int  # how many (user, concept, interval) took part


def similar_users(
    counts: pa.Table,
    window: Window,
    recipe: Recipe,
    hidden: Callable[[pa.Array], Mask] | None = None,
    stages: dict[str, float] | None = None,
) -> Lists:
    """The lists for a window, the same bit for bit whatever the order and chunking of `counts`.

    `hidden` marks, among the names it is given, the users who may appear in no list. `stages`
    receives the wall seconds of index, embed, search and explain.
    """
    stages = {} if stages is None else stages
    stages.update(index=0.0, embed=0.0, search=0.0, explain=0.0)
    threads = recipe.threads or usable_cores()
    with _timed(stages, "index"):
        profiles = read_profiles(counts, window, recipe.kinds, threads)
    users, members, shards = profiles.users, profiles.members, profiles.shards
    components = sum(shard.counts.nnz for shard in shards)
    neighbours = np.full((len(users), recipe.top), -1, np.int32)
    scores = np.zeros(neighbours.shape)
    because = np.full((*neighbours.shape, REASONS), -1, np.int32)
    named = np.zeros(len(profiles.concepts), np.bool_)
    if shards:
        with _timed(stages, "embed"):
            listable = _regulars(shards, recipe.min_active, threads)
            if hidden is not None:
                listable &= ~hidden(users)[members]
            vectors = embed(shards, SIMILARITIES[recipe.similarity], recipe.level, threads)
            shards.clear()  # the search needs the memory more
        with _timed(stages, "search"):
            found = nearest(vectors, listable, recipe.top, threads)
            rows = members[found.rows]
            neighbours[rows], scores[rows] = _pick(members, found.users), found.scores
        with _timed(stages, "explain"):
            concepts = explain(vectors, found.rows, found.users, threads)
            named[concepts[concepts >= 0]] = True
            because[rows] = _pick(renumbering(named), concepts)
    return Lists(
        similarity=recipe.similarity,
        users=users,
        neighbours=neighbours,
        scores=scores,
        because=because,
        reasons=profiles.concepts.filter(named),
        concepts=len(profiles.concepts),
        components=components,
    )


def _pick(numbers: Ints, places: Ints) -> Ints:
    """`numbers[places]`, where the padding stays -1."""
    return np.append(numbers, -1).astype(np.int32)[places]


def _regulars(shards: list[Signals], min_active: int, threads: int) -> Mask:
    """The users with counts in `min_active` intervals, or everyone while the feed is young."""
    active, intervals = zip(*in_threads(Signals.activity, shards, threads), strict=True)
    young = len(np.unique(np.concatenate(intervals))) < MIN_ACTIVE_FROM
    return np.concatenate(active) >= (0 if young else min_active)


@contextmanager
def _timed(stages: dict[str, float], name: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    stages[name] = time.perf_counter() - began
