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
from stream.model.threads import blocks
from stream.model.vectors import Vectors
from stream.pipeline.profiles import Population

RECALL_SAMPLE = 500
_BLOCK_ROWS = 4096


class SearchResult(NamedTuple):
    neighbours: Neighbours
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

    def search(self, rows: Ints, top: int, threads: int) -> SearchResult:
        """The neighbours of some users. A fast search's first `top` are checked on a sample."""
        found = search(self.vectors, self.index, rows, threads, fast=self.fast)
        return SearchResult(found, *(self._check(found, top, threads) if self.fast else (0, 0)))

    def explain(self, found: Neighbours, top: int, threads: int) -> Ints:
        """The reasons for the first `top` neighbours: rows x top x 3 concepts, padded with -1."""
        return explain(self.vectors, found.rows, found.users[:, :top], self.unnamed, threads)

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
    name_items: bool = False  # in `because`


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
    min_active: int = 1  # the active intervals that a user needed to be in a list


class Voters(NamedTuple):
    """The neighbours and scores of lists that may be longer than those published."""

    neighbours: Ints
    scores: Floats


def wrong_kinds(lists: Lists, config: SimilarityConfig) -> str | None:
    """What to say when the window has users, but the chosen kinds leave nothing to compare."""
    if lists.components or not len(lists.users):
        return None
    if not config.kinds:
        return "The window has only concepts of the kind type. Pass --kinds type to compare them."
    return (
        f"--kinds {','.join(config.kinds)}: no concept in the window is of such a kind. "
        "A kind is what comes before the colon, as tag in tag:ai."
    )


def assemble(
    population: Population,
    results: Iterable[tuple[SearchResult, Ints]],
    config: SimilarityConfig,
    voters: int,
) -> tuple[Lists, Voters]:
    """Everyone's lists, from the neighbours and reasons found for blocks of the members."""
    users, top, depth = len(population.users), config.top, max(config.top, voters)
    neighbours, scores = np.full((users, depth), -1, np.int32), np.zeros((users, depth))
    because = np.full((users, top, REASONS), -1, np.int32)
    # The padding, -1, picks the last entry of `members` and of `numbers`.
    members = np.append(population.members, -1).astype(np.int32)
    expected = recalled = 0
    for part, reasons in results:
        found = part.neighbours
        for block in blocks(len(found.rows), _BLOCK_ROWS):
            rows = members[found.rows[block]]
            neighbours[rows] = members[found.users[block, :depth]]
            scores[rows], because[rows] = found.scores[block, :depth], reasons[block]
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
        min_active=population.least_active(config.min_active),
    )
    return lists, Voters(np.ascontiguousarray(neighbours[:, :voters]), scores[:, :voters])
