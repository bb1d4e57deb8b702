"""From a table of counts to the signals that take part in a similarity."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stream.model.arrays import Ints, Mask, marked, renumbering
from stream.model.signals import Counts, Signals, signal_shards
from stream.model.threads import in_threads
from stream.pipeline.kinds import of_kind, rows_within
from stream.pipeline.names import number_names
from stream.pipeline.window import Window


@dataclass(frozen=True)
class Profiles:
    users: pa.Array  # everyone with a count in the window, in code point order
    members: Ints  # the users with a count of a chosen kind; `shards` has their signals in turn
    concepts: pa.Array  # the concepts of the signals, in code point order
    shards: list[Signals]


def read_profiles(
    counts: pa.Table, window: Window, kinds: tuple[str, ...], threads: int
) -> Profiles:
    """No `kinds` means every kind but items, or items where the window holds nothing else."""
    counts = rows_within(counts, window)
    columns = [counts["user"], counts["concept"]]
    (users, user), (concepts, concept) = in_threads(number_names, columns, threads)
    pa.default_memory_pool().release_unused()  # NumPy, which comes next, cannot reuse it
    interval = (counts["interval"].to_numpy() - window.start).astype(np.int16)
    rows = Counts(user, concept, interval, counts["count"].to_numpy())

    present = members = marked(user, len(users))
    mentioned = marked(concept, len(concepts))
    chosen = _chosen(concepts, mentioned, kinds)
    if not np.array_equal(chosen, mentioned):
        taken = chosen[concept]
        rows = Counts(*(column[taken] for column in rows))
        members = marked(rows.user, len(users))
    rows = rows._replace(user=_compact(rows.user, members), concept=_compact(rows.concept, chosen))
    return Profiles(
        users.filter(present),
        np.flatnonzero(members[present]),
        concepts.filter(chosen),
        signal_shards(rows, window.start, window.length, threads),
    )


def _chosen(concepts: pa.Array, mentioned: Mask, kinds: tuple[str, ...]) -> Mask:
    if not kinds:
        others = mentioned & ~of_kind(concepts, "item")
        return others if others.any() else mentioned
    chosen: Mask = mentioned & np.any([of_kind(concepts, kind) for kind in kinds], axis=0)
    return chosen


def _compact(numbers: Ints, kept: Mask) -> Ints:
    return numbers if kept.all() else renumbering(kept)[numbers]
