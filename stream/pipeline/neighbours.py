"""Every user's list of similar users, with reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests
from stream.model.arrays import Floats, Ints, marked, renumbering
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
class Summary:
    """What one search says of the whole window."""

    users: pa.Array  # everyone with a count in the window, in code point order
    concepts: int  # how many concepts took part
    components: int  # how many (user, concept, interval) took part
    recall: float | None  # the part of a sample's exact lists that the fast search found
    min_active: int  # the active intervals that a user needed to be in a list


@dataclass(frozen=True)
class Lists:
    """A list for each of a shard's users, best neighbour first. One process has one shard."""

    similarity: str
    users: pa.Array  # in code point order
    names: pa.Array  # of the neighbours; the same as `users` if the shard has everyone
    neighbours: Ints  # users x top, places in `names`, padded with -1
    scores: Floats  # users x top, rounded to six decimals, padded with 0
    because: Ints  # users x top x 3, places in `reasons`, padded with -1
    reasons: pa.Array  # the concepts that `because` names
    withheld: Digests  # for each user, a digest of the hidden concepts that they mentioned


class Found(NamedTuple):
    """What the search gave for a block of members, by the numbers of members and concepts."""

    users: Ints
    nearest: Neighbours
    because: Ints


class Voters(NamedTuple):
    """The neighbours of lists that may be longer than those published, and the published scores."""

    neighbours: Ints
    scores: Floats


def wrong_kinds(summary: Summary, config: SimilarityConfig) -> str | None:
    """What to say when the window has users, but the chosen kinds leave nothing to compare."""
    if summary.components or not len(summary.users):
        return None
    if not config.kinds:
        return "The window has only concepts of the kind type. Pass --kinds type to compare them."
    return (
        f"--kinds {','.join(config.kinds)}: no concept in the window is of such a kind. "
        "A kind is what comes before the colon, as tag in tag:ai."
    )


def assemble(
    population: Population,
    own: Ints,
    found: Iterable[Found],
    concepts: pa.ChunkedArray,
    config: SimilarityConfig,
    voter_count: int,
) -> tuple[Lists, Voters]:
    """The lists of the users at the places `own`, from the blocks that have their members."""
    users, top, depth = len(own), config.top, max(config.top, voter_count)
    neighbours, scores = np.full((users, depth), -1, np.int32), np.zeros((users, depth))
    because = np.full((users, top, REASONS), -1, np.int32)
    # The padding, -1, picks the last entry.
    members = np.append(population.members, -1).astype(np.int32)
    for asking, nearest, reasons in found:
        for block in blocks(len(asking), _BLOCK_ROWS):
            rows = own.searchsorted(members[asking[block]])
            neighbours[rows] = members[nearest.users[block, :depth]]
            scores[rows], because[rows] = nearest.scores[block, :depth], reasons[block]

    owners = names = population.users
    if users < len(names):
        owners, names = names.take(own), _keep_named(names, neighbours)
    lists = Lists(
        similarity=config.similarity,
        users=owners,
        names=names,
        reasons=_keep_named(concepts, because).combine_chunks(),
        neighbours=np.ascontiguousarray(neighbours[:, :top]),
        scores=np.ascontiguousarray(scores[:, :top]),
        because=because,
        withheld=population.withheld[own],
    )
    # Only the published list votes with its scores, as that is all that a live request has.
    voters = np.ascontiguousarray(neighbours[:, :voter_count])
    return lists, Voters(voters, lists.scores[:, :voter_count])


def _keep_named(names: pa.Array | pa.ChunkedArray, places: Ints) -> pa.Array | pa.ChunkedArray:
    """The names that `places` refers to. It is renumbered in place, as it may be large."""
    named = marked(places, len(names) + 1)[:-1]
    numbers = np.append(renumbering(named), np.int32(-1))
    for block in blocks(len(places), _BLOCK_ROWS):
        places[block] = numbers[places[block]]
    return names.filter(named)
