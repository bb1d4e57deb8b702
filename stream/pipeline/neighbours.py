"""From users' vectors to every user's list of similar users, with reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests
from stream.model.arrays import Floats, Ints, Mask, marked, renumbering
from stream.model.recommend.scoring import VOTERS
from stream.model.search import Neighbours, search
from stream.model.search.fast import order_postings
from stream.model.search.index import Index, build_index
from stream.model.search.scoring import REASONS, explain
from stream.model.similarities import SIMILARITIES
from stream.model.threads import blocks, usable_cores
from stream.model.vectors import Vectors, embed
from stream.pipeline.profiles import Marker, Population, read_profiles
from stream.runtime import timed
from stream.timeline.window import Window

RECALL_SAMPLE = 500
_BLOCK_ROWS = 4096


class SearchResult(NamedTuple):
    neighbours: Neighbours
    because: Ints  # rows x top x 3 concepts, padded with -1
    # Of the sampled rows: the entries of their exact lists, and how many of those were found.
    expected: int
    recalled: int


@dataclass(frozen=True)
class NeighbourIndex:
    vectors: Vectors
    index: Index
    unnamed: Mask  # the concepts that are never given as a reason
    fast: bool

    @classmethod
    def build(
        cls,
        vectors: Vectors,
        listable: Mask,
        unnamed: Mask,
        depth: int,
        threads: int,
        *,
        fast: bool,
    ) -> Self:
        """For at least `depth` neighbours a user."""
        # What the fast search finds depends on its depth, and lists must not depend on whether
        # recommendations are made with them.
        index = build_index(vectors, listable, max(depth, VOTERS * fast), threads)
        if fast:
            order_postings(index, threads)
        return cls(vectors, index, unnamed, fast)

    def find(self, rows: Ints, top: int, threads: int, stages: dict[str, float]) -> SearchResult:
        """The neighbours of some users, with reasons for the first `top`."""
        with timed(stages, "search"):
            found = search(self.vectors, self.index, rows, threads, fast=self.fast)
            expected, recalled = self._check(found, top, threads) if self.fast else (0, 0)
        with timed(stages, "explain"):
            listed = found.users[:, :top]
            because = explain(self.vectors, found.rows, listed, self.unnamed, threads)
        return SearchResult(found, because, expected, recalled)

    def _check(self, found: Neighbours, top: int, threads: int) -> tuple[int, int]:
        """Against the exact search, which reads the same index, for evenly spaced users."""
        sampled = found.rows % max(len(self.index.slots) // RECALL_SAMPLE, 1) == 0
        exact = search(self.vectors, self.index, found.rows[sampled], threads)
        expected = _pairs(exact.rows, exact.users[:, :top])
        recalled = np.isin(expected, _pairs(found.rows[sampled], found.users[sampled, :top]))
        return len(expected), int(recalled.sum())


def _pairs(rows: Ints, neighbours: Ints) -> Ints:
    pairs: Ints = (rows[:, None] << 32 | neighbours)[neighbours >= 0]
    return pairs


@dataclass(frozen=True)
class SimilarityConfig:
    """What shapes the lists. No `kinds` means the default rule; no `threads`, every usable core."""

    similarity: str = "multiscale"
    level: int = 3
    top: int = 20
    min_active: int = 2
    kinds: tuple[str, ...] = ()
    threads: int | None = None
    search: Literal["exact", "fast"] = "exact"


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
    withheld: Digests  # for each user, a digest of the hidden concepts that they mentioned
    recall: float | None = None  # the part of a sample's exact lists that the fast search found


class Voters(NamedTuple):
    """The neighbours and scores of lists that may be longer than those published."""

    neighbours: Ints
    scores: Floats


def similar_users(
    counts: pa.Table,
    window: Window,
    config: SimilarityConfig,
    hidden: Marker | None = None,
    stages: dict[str, float] | None = None,
) -> Lists:
    """The lists for a window, the same bit for bit whatever the order and chunking of `counts`.

    `hidden` marks, among the names it is given, the users who may appear in no list. `stages`
    receives the wall seconds of index, embed, search and explain.
    """
    return lists_and_voters(counts, window, config, 0, hidden, None, stages)[0]


def wrong_kinds(lists: Lists, config: SimilarityConfig) -> str | None:
    """What to say when the window has users, but the chosen kinds leave nothing to compare."""
    if lists.components or not len(lists.users):
        return None
    return (
        f"--kinds {','.join(config.kinds)}: no concept in the window is of such a kind. "
        "A kind is what comes before the colon, as tag in tag:ai."
    )


def lists_and_voters(
    counts: pa.Table,
    window: Window,
    config: SimilarityConfig,
    voters: int,
    hidden: Marker | None,
    unnamed: Marker | None,
    stages: dict[str, float] | None,
) -> tuple[Lists, Voters]:
    """As `similar_users`. `unnamed` marks the concepts that may be given as no reason."""
    stages = {} if stages is None else stages
    stages.update(index=0.0, embed=0.0, search=0.0, explain=0.0)
    threads = config.threads or usable_cores()
    with timed(stages, "index"):
        population, chunks = read_profiles(counts, window, config.kinds, threads, unnamed)
    if not chunks:
        return assemble(population, [], config, voters)
    with timed(stages, "embed"):
        vectors = embed(chunks, SIMILARITIES[config.similarity], config.level, threads)
        chunks.clear()  # the search needs the memory more
    with timed(stages, "search"):
        listable, depth = population.listable(config.min_active, hidden), max(config.top, voters)
        fast = config.search == "fast"
        finder = NeighbourIndex.build(
            vectors, listable, population.unnamed, depth, threads, fast=fast
        )
    found = finder.find(np.arange(len(population.members)), config.top, threads, stages)
    del vectors, finder
    with timed(stages, "explain"):
        return assemble(population, [found], config, voters)


def assemble(
    population: Population, parts: Iterable[SearchResult], config: SimilarityConfig, voters: int
) -> tuple[Lists, Voters]:
    """Everyone's lists, from those that were found for blocks of the members."""
    users, top, depth = len(population.users), config.top, max(config.top, voters)
    neighbours, scores = np.full((users, depth), -1, np.int32), np.zeros((users, depth))
    because = np.full((users, top, REASONS), -1, np.int32)
    # The padding, -1, picks the last entry of `members` and of `numbers`.
    members = np.append(population.members, -1).astype(np.int32)
    expected = recalled = 0
    for part in parts:
        found = part.neighbours
        for block in blocks(len(found.rows), _BLOCK_ROWS):
            rows = members[found.rows[block]]
            neighbours[rows] = members[found.users[block, :depth]]
            scores[rows], because[rows] = found.scores[block, :depth], part.because[block]
        expected, recalled = expected + part.expected, recalled + part.recalled

    named = marked(because, len(population.concepts) + 1)[:-1]
    numbers = np.append(renumbering(named), np.int32(-1))
    for block in blocks(users, _BLOCK_ROWS):
        because[block] = numbers[because[block]]
    lists = Lists(
        similarity=config.similarity,
        users=population.users,
        neighbours=np.ascontiguousarray(neighbours[:, :top]),
        scores=np.ascontiguousarray(scores[:, :top]),
        because=because,
        reasons=population.concepts.filter(named),
        concepts=len(population.concepts),
        components=population.components,
        withheld=population.withheld,
        recall=None if config.search == "exact" else recalled / expected if expected else 1.0,
    )
    return lists, Voters(np.ascontiguousarray(neighbours[:, :voters]), scores[:, :voters])
