"""From a table of counts to the signals that take part in a similarity."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.model.arrays import Ints, Mask
from stream.model.signals import Signals, signal_shards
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
    users, user = number_names(counts["user"])
    concepts, concept = number_names(counts["concept"])
    interval = counts["interval"].to_numpy() - window.start
    count = counts["count"].to_numpy()
    inside = (interval >= 0) & (interval < window.length) & (count > 0)
    present = _used(user[inside], len(users))
    chosen = _chosen(concepts, _used(concept[inside], len(concepts)), kinds)
    rows = inside & chosen[concept]
    members = _used(user[rows], len(users))
    shards = signal_shards(
        _renumber(members)[user[rows]],
        _renumber(chosen)[concept[rows]],
        interval[rows],
        count[rows],
        window.start,
        window.length,
    )
    return Profiles(
        users.filter(present), np.flatnonzero(members[present]), concepts.filter(chosen), shards
    )


def _chosen(concepts: pa.Array, present: Mask, kinds: tuple[str, ...]) -> Mask:
    """By default every kind but items, or items where the window holds nothing else."""
    if not kinds:
        others = present & ~_of_kind(concepts, "item")
        return others if others.any() else present
    chosen: Mask = present & np.any([_of_kind(concepts, kind) for kind in kinds], axis=0)
    return chosen


def _of_kind(concepts: pa.Array, kind: str) -> Mask:
    matches = pc.starts_with(concepts, f"{kind}:")
    if not kind:
        matches = pc.or_(matches, pc.invert(pc.match_substring(concepts, ":")))
    return np.asarray(matches.to_numpy(zero_copy_only=False), np.bool_)


def _used(numbers: Ints, size: int) -> Mask:
    used = np.zeros(size, np.bool_)
    used[numbers] = True
    return used


def _renumber(kept: Mask) -> Ints:
    return np.cumsum(kept, dtype=np.int32) - 1
