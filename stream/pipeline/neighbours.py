"""Every user's list of similar users, with reasons."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests
from stream.model.arrays import Floats, Ints, Mask, marked, renumbering
from stream.model.search import Neighbours
from stream.model.search.scoring import REASONS
from stream.model.threads import blocks
from stream.pipeline.profiles import Population

_BLOCK_ROWS = 4096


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
    found: Iterable[tuple[Ints, Neighbours, Ints]],
    concepts: int,
    names_of: Callable[[Mask], pa.Array],
    config: SimilarityConfig,
    voters: int,
    recall: float | None = None,
) -> tuple[Lists, Voters]:
    """Everyone's lists, from blocks of the members with their neighbours and reasons.

    `names_of` gives the names of those of the `concepts` that it is passed marks for.
    """
    users, top, depth = len(population.users), config.top, max(config.top, voters)
    neighbours, scores = np.full((users, depth), -1, np.int32), np.zeros((users, depth))
    because = np.full((users, top, REASONS), -1, np.int32)
    # The padding, -1, picks the last entry of `members` and of `numbers`.
    members = np.append(population.members, -1).astype(np.int32)
    for own, nearest, reasons in found:
        for block in blocks(len(own), _BLOCK_ROWS):
            rows = members[own[block]]
            neighbours[rows] = members[nearest.users[block, :depth]]
            scores[rows], because[rows] = nearest.scores[block, :depth], reasons[block]

    named = marked(because, concepts + 1)[:-1]
    numbers = np.append(renumbering(named), np.int32(-1))
    for block in blocks(users, _BLOCK_ROWS):
        because[block] = numbers[because[block]]
    lists = Lists(
        similarity=config.similarity,
        users=population.users,
        neighbours=np.ascontiguousarray(neighbours[:, :top]),
        scores=np.ascontiguousarray(scores[:, :top]),
        because=because,
        reasons=names_of(named),
        concepts=concepts,
        components=population.components,
        withheld=population.withheld,
        recall=recall,
        min_active=population.least_active(config.min_active),
    )
    return lists, Voters(np.ascontiguousarray(neighbours[:, :voters]), scores[:, :voters])
