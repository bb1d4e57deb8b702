"""From a table of counts to the signals that take part in a similarity."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import Digests, digests
from stream.model.arrays import Ints, Mask, marked, renumbering
from stream.model.signals import Counts, Signals, signal_chunks
from stream.model.threads import in_threads
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.compared import compared
from stream.pipeline.concepts import Concepts
from stream.pipeline.counts import rows_within
from stream.pipeline.erasure import Erasures, hidden_concepts
from stream.pipeline.vocabulary import number_arrays, number_names
from stream.timeline.window import Window

# With fewer intervals of data than this, too few users have had the time to come back.
MIN_ACTIVE_FROM = 8


@dataclass(frozen=True)
class Population:
    """Who is in a window."""

    users: pa.Array  # everyone with a count in the window, in code point order
    withheld: Digests  # for each, a digest of the hidden concepts that they mentioned
    members: Ints  # the users with a count that is compared
    active: Ints  # for each member, the number of intervals with such a count
    filled: Mask  # the intervals in which anyone has one
    components: int

    def least_active(self, min_active: int) -> int:
        """`min_active`, or 1 while that rule is waived."""
        return min_active if self.filled.sum() >= MIN_ACTIVE_FROM else 1

    def listable(self, min_active: int, erasures: Erasures) -> Mask:
        """The members who may appear in a list."""
        regular = self.active >= self.least_active(min_active)
        return regular & ~erasures.hides(self.users)[self.members]


class Profiles(NamedTuple):
    population: Population
    concepts: Concepts  # those that are compared
    chunks: list[Signals]  # the members' signals, in turn


def read_profiles(
    counts: pa.Table,
    window: Window,
    kinds: tuple[str, ...],
    erasures: Erasures,
    threads: int,
    catalogue: pa.Table = NO_CATALOGUE,
) -> Profiles:
    """From counts with no labels. No `kinds` means the default rule."""
    counts = rows_within(counts, span_to_read(window, erasures))
    columns = [counts["user"], counts["concept"]]
    (users, user), (concepts, concept) = in_threads(number_names, columns, threads)
    pa.default_memory_pool().release_unused()  # NumPy, which comes next, cannot reuse it
    small = (pc.max(counts["count"]).as_py() or 0) < 2**32
    rows = Counts(
        user,
        concept,
        _narrowed(counts["interval"], window.start, np.int16),
        _narrowed(counts["count"], 0, np.uint32 if small else np.int64),
    )
    del user, concept
    rows, concepts, taking_part = compared(rows, concepts, kinds, catalogue)

    hidden, withheld = np.zeros(len(concepts), np.bool_), np.zeros(len(users), np.uint64)
    if erasures:
        hidden = hidden_concepts(concepts, erasures)
        _add_digests(withheld, rows.where(hidden[rows.concept]), concepts)
        inside = rows.interval >= 0
        rows, taking_part = rows.where(inside), taking_part[inside]

    present = members = marked(rows.user, len(users))
    if not taking_part.all():
        rows = rows.where(taking_part)
        members = marked(rows.user, len(users))
    chosen = marked(rows.concept, len(concepts))
    rows = rows._replace(user=_compact(rows.user, members), concept=_compact(rows.concept, chosen))

    chunks = signal_chunks(rows, window.start, window.length, threads)
    activity = in_threads(Signals.activity, chunks, threads)
    population = Population(
        users=users.filter(present),
        withheld=withheld[present],
        members=np.flatnonzero(members[present]),
        active=np.concatenate([np.zeros(0, np.int64), *activity]),
        filled=marked(rows.interval, window.length),
        components=sum(chunk.counts.nnz for chunk in chunks),
    )
    return Profiles(population, Concepts(concepts.filter(chosen), hidden[chosen]), chunks)


def span_to_read(window: Window, erasures: Erasures) -> Window:
    """One interval more while anything is erased, as the last final list may name it from there."""
    return replace(window, length=window.length + 1) if erasures else window


class Placing(NamedTuple):
    """Where one shard's users are in the whole population."""

    users: Ints  # places in its `users`
    members: Ints  # places in its `members`


def united(populations: list[Population]) -> tuple[Population, list[Placing]]:
    """One population for disjoint groups of users, and where each group went."""
    if len(populations) == 1:
        [only] = populations
        return only, [Placing(np.arange(len(only.users)), np.arange(len(only.members)))]
    users, places = number_arrays([population.users for population in populations])
    withheld, active = np.zeros(len(users), np.uint64), np.zeros(len(users), np.int64)
    for population, user in zip(populations, places, strict=True):
        withheld[user], active[user[population.members]] = population.withheld, population.active
    members, numbers = np.flatnonzero(active), renumbering(active > 0).astype(np.int64)
    filled = np.logical_or.reduce([population.filled for population in populations])
    components = sum(population.components for population in populations)
    groups = zip(populations, places, strict=True)
    return (
        Population(users, withheld, members, active[members], filled, components),
        [Placing(user, numbers[user[one.members]]) for one, user in groups],
    )


def _narrowed(column: pa.ChunkedArray, less: int, kind: type[np.integer]) -> Ints:
    values, end = np.empty(len(column), kind), 0
    for chunk in column.chunks:
        start, end = end, end + len(chunk)
        values[start:end] = chunk.to_numpy() - less
    return values


def _add_digests(totals: Digests, rows: Counts, concepts: pa.Array) -> None:
    """Add to each user's total the digests of that user's concepts, each once."""
    user, concept = np.divmod(np.unique(rows.user.astype(np.int64) << 32 | rows.concept), 2**32)
    np.add.at(totals, user, digests(concepts.take(concept)))


def _compact(numbers: Ints, kept: Mask) -> Ints:
    return numbers if kept.all() else renumbering(kept)[numbers]
