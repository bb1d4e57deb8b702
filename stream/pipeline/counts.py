"""The table of counts that flows from a file or from Redis, and selecting its rows."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.limits import HANDLE_PREFIX
from stream.model.arrays import Ints, Mask
from stream.timeline.window import Window

NAME = pa.dictionary(pa.int32(), pa.string())

# Rows come in any order, and each chunk may have dictionaries of its own, with entries that no
# row uses. Rows of one user, concept and interval merge: counts add, and the least second wins.
COUNTS = pa.schema(
    [
        ("user", NAME),
        ("concept", NAME),
        ("interval", pa.int64()),
        ("count", pa.int64()),  # 0 says "not this" of an item
        ("second", pa.int32()),  # whole seconds from the interval's start to the row's first event
    ]
)
_PAIRS = pa.schema({"user": pa.string(), "concept": pa.string()})


def of_kind(concepts: pa.Array, kind: str) -> Mask:
    """Bare names are the kind with no name."""
    matches = pc.starts_with(concepts, f"{kind}:")
    if not kind:
        matches = pc.or_(matches, pc.invert(pc.match_substring(concepts, ":")))
    return np.asarray(matches.to_numpy(zero_copy_only=False), np.bool_)


def rows_where(counts: pa.Table, wanted: Callable[[pa.Array], Mask]) -> pa.Table:
    """The rows of the concepts that `wanted` marks among the names it is given.

    Only the dictionaries are read in a chunk that has none of them, or nothing else.
    """
    chunks = []
    for chunk in counts.to_batches():
        concepts = chunk["concept"]
        marked = wanted(concepts.dictionary)
        if marked.all():
            chunks.append(chunk)
        elif marked.any():
            numbers = concepts.indices.to_numpy()
            rows = marked[numbers]
            renumbered = (np.cumsum(marked, dtype=np.int32) - 1)[numbers[rows]]
            names = pa.DictionaryArray.from_arrays(renumbered, concepts.dictionary.filter(marked))
            chunks.append(chunk.filter(rows).set_column(1, COUNTS.field(1), names))
    return pa.Table.from_batches(chunks, COUNTS)


def rows_of_kinds(counts: pa.Table, kinds: Sequence[str]) -> pa.Table:
    return rows_where(counts, lambda concepts: is_compared(concepts, kinds))


def is_compared(concepts: pa.Array, kinds: Sequence[str]) -> Mask:
    """No `kinds` means every kind but two. For items, see `lone_items`.

    An entity's `type` has four values, so it would make any two users alike.
    """
    if not kinds:
        return ~(of_kind(concepts, "item") | of_kind(concepts, "type"))
    return np.asarray(np.any([of_kind(concepts, kind) for kind in kinds], axis=0))


def lone_items(user: Ints, concept: Ints, interval: Ints, concepts: pa.Array) -> Mask:
    """The rows of items whose user has no other concept to compare in that interval.

    By default these are compared too, so what one user sends never changes how another is read.
    """
    lone, other = of_kind(concepts, "item")[concept], is_compared(concepts, ())[concept]
    if lone.any() and other.any():
        moments = moments_of(user, interval)
        # A table takes a byte a moment. Left to itself, NumPy soon sorts, which is far slower.
        kind: Literal["table"] | None = "table" if moments.max() < 64 * len(moments) else None
        lone[lone] = np.isin(moments[lone], moments[other], invert=True, kind=kind)
    return lone


def moments_of(user: Ints, interval: Ints) -> Ints:
    """A number from zero up for each pair of a user and an interval."""
    first = int(interval.min())
    moments: Ints = np.multiply(user, int(interval.max()) - first + 1, dtype=np.int64)
    moments += interval - first
    return moments


def rows_of_users(counts: pa.Table, users: pa.Array) -> pa.Table:
    return counts.filter(pc.is_in(counts["user"], users))


def rows_within(counts: pa.Table, window: Window, *, refusals: bool = False) -> pa.Table:
    """Rows that say "not this" are left out, unless `refusals` are wanted."""
    chunks = []
    for chunk in counts.to_batches():
        interval, count = chunk["interval"].to_numpy(), chunk["count"].to_numpy()
        inside = (interval >= window.start) & (interval < window.end) & (count >= (not refusals))
        if inside.any():
            chunks.append(chunk if inside.all() else chunk.filter(inside))
    return pa.Table.from_batches(chunks, counts.schema)


def handles_in(users: pa.Array, concepts: pa.Array) -> list[tuple[str, str]]:
    """The distinct (user, handle) among some rows."""
    pairs = pa.table({"user": users, "concept": concepts}).cast(_PAIRS)
    pairs = pairs.filter(pc.starts_with(pairs["concept"], HANDLE_PREFIX))
    found = pairs.group_by(_PAIRS.names, use_threads=False).aggregate([]).to_pydict()
    handles = (label.removeprefix(HANDLE_PREFIX) for label in found["concept"])
    return list(zip(found["user"], handles, strict=True))
