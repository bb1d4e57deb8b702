"""One shard's counts in memory, as Redis has them: sealed blocks, and the increments since."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.store import blocks
from stream.store.following import Position
from stream.store.packing import events_by, joined, unpack_increments
from stream.store.sealing import Entry

# Increments are kept in pieces of about this size: few to search, and quick to extend.
_PIECE_BYTES = 2**16
UNLOADED = Position(seal=b"none")


@dataclass
class Changes:
    """From one copy to a later one."""

    rows: list[pa.RecordBatch] = field(default_factory=list)  # as COUNTS
    # The newest interval that has lost counts to expiry or a fault of Redis's, or -1.
    lost_through: int = -1

    def extend(self, later: Changes) -> None:
        self.rows += later.rows
        self.lost_through = max(self.lost_through, later.lost_through)


class UserRows(NamedTuple):
    """Where one user's counts are. It holds no copy of them."""

    user: str
    erased_through: int
    sealed: list[tuple[int, pa.RecordBatch]]
    unsealed: list[memoryview]

    @property
    def size(self) -> int:
        """Roughly, in rows."""
        return sum(len(rows) for _, rows in self.sealed) + sum(map(len, self.unsealed)) // 8

    def table(self) -> pa.Table:
        """As COUNTS in one chunk, since each chunk costs every later step the same."""
        parts = list(self.sealed)
        if self.unsealed:
            parts += unpack_increments([b"".join(self.unsealed)])
        if not (parts := [part for part in parts if part[0] > self.erased_through]):
            return COUNTS.empty_table()
        intervals, found = zip(*parts, strict=True)
        interval = np.repeat(intervals, list(map(len, found)))
        user = pa.DictionaryArray.from_arrays(np.zeros(len(interval), np.int32), [self.user])
        concept = pa.concat_arrays([rows.column(1).dictionary_decode() for rows in found])
        count, second = (pa.concat_arrays([rows.column(n) for rows in found]) for n in (2, 3))
        return pa.table([user, concept.dictionary_encode(), interval, count, second], COUNTS)


@dataclass(frozen=True)
class ShardCopy:
    """Never changed, so any thread may read one."""

    position: Position = UNLOADED
    manifest: Mapping[int, Entry] = field(default_factory=dict)
    sealed: Mapping[int, pa.RecordBatch] = field(default_factory=dict)  # by interval
    unsealed: tuple[bytes, ...] = ()

    def extended(self, batches: Sequence[bytes], position: Position) -> ShardCopy:
        pieces = joined([*self.unsealed[-1:], *batches], _PIECE_BYTES)
        return replace(self, position=position, unsealed=(*self.unsealed[:-1], *pieces))

    def counts(self) -> Iterator[pa.RecordBatch]:
        """All rows, as COUNTS."""
        for interval, rows in self.sealed.items():
            yield blocks.as_counts(rows, interval)
        yield from counts_of(self.unsealed)

    def since(self, earlier: ShardCopy, erasures: Erasures) -> Changes:
        """By adding up both copies' rows, but for the blocks that they share."""
        alike = {n for n, entry in self.manifest.items() if earlier.manifest.get(n) == entry}
        now, before, changes = self._by_interval(alike), earlier._by_interval(alike), Changes()
        for interval in sorted(now.keys() | before.keys()):
            taken = [rows.set_column(2, "count", pc.negate(rows[2])) for rows in before[interval]]
            change = blocks.merge([*now[interval], *taken])
            gone = change.filter(pc.less(change["count"], 0))
            if len(gone) and erasures.survives(blocks.merge([gone])["user"], interval).any():
                changes.lost_through = interval
            # A "not this" adds up to nothing, so all are given again, which does no harm.
            gained = [rows.filter(pc.equal(rows["count"], 0)) for rows in now[interval]]
            gained.append(change.filter(pc.greater(change["count"], 0)))
            changes.rows += [blocks.as_counts(rows, interval) for rows in gained if len(rows)]
        return changes

    def of_user(self, user: str, erased_through: int = -1) -> UserRows:
        found = ((n, blocks.rows_of_user(rows, user)) for n, rows in self.sealed.items())
        sealed = [(interval, rows) for interval, rows in found if rows is not None]
        return UserRows(user, erased_through, sealed, list(events_by(user, self.unsealed)))

    def _by_interval(self, without_blocks: set[int]) -> dict[int, list[pa.RecordBatch]]:
        parts = defaultdict(list)
        for interval in self.sealed.keys() - without_blocks:
            parts[interval].append(self.sealed[interval])
        for interval, rows in _unpacked(self.unsealed):
            parts[interval].append(rows)
        return parts


def as_table(rows: Iterable[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(rows, COUNTS)


def counts_of(increments: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    """As COUNTS."""
    return (blocks.as_counts(rows, interval) for interval, rows in _unpacked(increments))


def _unpacked(increments: Iterable[bytes]) -> Iterator[tuple[int, pa.RecordBatch]]:
    for piece in joined(increments, _PIECE_BYTES):
        yield from unpack_increments([piece])
