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
from stream.store.packing import joined, unpack_increments
from stream.store.sealing import Entry
from stream.store.user_events import UserEvents

# Increments are kept in pieces of about this size: few to search, and quick to extend.
_PIECE_BYTES = 2**16
UNLOADED = Position(seal=b"none")
_OWN_COUNTS = pa.schema({"concept": pa.string(), "interval": pa.int64(), "count": pa.int64()})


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
    unsealed: UserEvents

    @property
    def size(self) -> int:
        """Roughly, in rows."""
        return sum(len(rows) for _, rows in self.sealed) + self.unsealed.size // 8

    def table(self) -> pa.Table:
        """In one chunk, since each chunk costs every later step the same."""
        parts = list(self.sealed)
        if self.unsealed.size:
            parts += unpack_increments([self.unsealed.packed()])
        if not (parts := [part for part in parts if part[0] > self.erased_through]):
            return _OWN_COUNTS.empty_table()
        intervals, found = zip(*parts, strict=True)
        rows = pa.Table.from_batches(found)
        interval = np.repeat(intervals, list(map(len, found)))
        columns = [rows["concept"].cast(pa.string()), interval, rows["count"]]
        return pa.table(columns, _OWN_COUNTS).combine_chunks()


@dataclass(frozen=True)
class ShardCopy:
    """Never changed, so any thread may read one."""

    position: Position = UNLOADED
    manifest: Mapping[int, Entry] = field(default_factory=dict)
    sealed: Mapping[int, blocks.Block] = field(default_factory=dict)  # by interval
    unsealed: tuple[bytes, ...] = ()

    def extended(self, batches: Sequence[bytes], position: Position) -> ShardCopy:
        pieces = joined([*self.unsealed[-1:], *batches], _PIECE_BYTES)
        return replace(self, position=position, unsealed=(*self.unsealed[:-1], *pieces))

    def counts(self) -> Iterator[pa.RecordBatch]:
        """All rows, as COUNTS."""
        for interval, block in self.sealed.items():
            yield blocks.as_counts(block.rows, interval)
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
        found = ((n, block.of_user(user.encode())) for n, block in self.sealed.items())
        sealed = [(interval, rows) for interval, rows in found if rows is not None]
        return UserRows(user, erased_through, sealed, UserEvents(user, self.unsealed))

    def _by_interval(self, without_blocks: set[int]) -> dict[int, list[pa.RecordBatch]]:
        parts = defaultdict(list)
        for interval in self.sealed.keys() - without_blocks:
            parts[interval].append(self.sealed[interval].rows)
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
