"""Turning live counts into sealed blocks, and reading the blocks back.

Sealing is also where intervals expire and where a `forget` removes counts. It is safe to
interrupt at any step, and against another sealer, so it needs no lease.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from stream.errors import UnavailableError
from stream.events.controls import Marker, forgets
from stream.pipeline.counts import COUNTS, handles_in
from stream.pipeline.erasure import Erasures
from stream.store import blocks
from stream.store.blocks import merge
from stream.store.connection import Store
from stream.store.markers import parse_markers
from stream.store.packing import SEEN, unpack_increments
from stream.store.state import STATE, ShardState, State
from stream.timeline.window import Window

_KEYS = (STATE, "live", "seen", "frozen", "frozen-seen", "blocks", "forgotten", "hidden")
_PAGE_BYTES = 2**21
_ROWS_WORTH_ADDING = 2**17

# For each interval, rows that have yet to be added up.
Parts = dict[int, list[pa.RecordBatch]]
# A seal rewrites the blocks that it touches. Waiting until the live counts are a share of the
# sealed ones keeps the work for a backlog linear, in whatever order of time it comes.
_LIVE_SHARE = 0.5
_LIVE_MINIMUM = 2**20  # bytes


class Entry(NamedTuple):
    """What a shard's manifest says of one interval's block."""

    digest: str
    components: int
    size: int  # in bytes, with the ids

    @classmethod
    def parse(cls, text: bytes) -> Entry:
        digest, components, size = text.split()
        return cls(digest.decode(), int(components), int(size))

    def __str__(self) -> str:
        return f"{self.digest} {self.components} {self.size}"


@dataclass(frozen=True)
class Frozen:
    # Whether these are an interrupted seal's counts, so that newer ones are still live.
    leftover: bool
    state: ShardState
    manifest: dict[int, Entry]
    markers: list[Marker]
    erasures: Erasures  # of these markers alone
    counts: Parts
    ids: np.ndarray


def freeze(store: Store, shard: int, token: int, oldest: int) -> Frozen:
    keys = [store.key(shard, name) for name in _KEYS]
    leftover, length, *hashes = store.run("freeze", keys, [token, oldest])
    state, manifest, forgotten, hidden = (
        dict(zip(flat[::2], flat[1::2], strict=True)) for flat in hashes
    )
    markers = list(parse_markers(forgotten, hidden, store.settings.interval))
    return Frozen(
        bool(leftover),
        ShardState.parse(state),
        {int(interval): Entry.parse(text) for interval, text in manifest.items()},
        markers,
        Erasures.from_markers(markers, store.settings.interval),
        *_read_increments(store, shard, length),
    )


def _read_increments(store: Store, shard: int, length: int) -> tuple[Parts, np.ndarray]:
    """The frozen list holds each batch's increments, and then its ids."""
    counts: Parts = {}
    ids: list[bytes] = []
    unadded: Counter[int] = Counter()
    while (start := 2 * len(ids)) < length:
        page = store.run("page", [store.key(shard, "frozen")], [start, _PAGE_BYTES])
        if not page:
            raise UnavailableError(f"Shard {shard} in Redis changed while it was being read.")
        ids += page[1::2]
        for interval, rows in unpack_increments(page[::2]):
            parts = counts.setdefault(interval, [])
            parts.append(rows)
            unadded[interval] += len(rows)
            # Memory then follows the components, and time the increments.
            if unadded[interval] > max(_ROWS_WORTH_ADDING, 2 * len(parts[0])):
                counts[interval], unadded[interval] = [merge(parts)], 0
    return counts, np.frombuffer(b"".join(ids), SEEN)


class _Change(NamedTuple):
    entry: Entry | None = None
    block: bytes = b""
    ids: bytes = b""


@dataclass(frozen=True)
class Snapshot:
    """Exactly the records below the marks of `state`, all sealed."""

    state: State
    manifests: list[dict[int, Entry]]
    erasures: Erasures

    def entries(self, window: Window) -> list[tuple[int, int, Entry]]:
        return [
            (shard, interval, entry)
            for shard, manifest in enumerate(self.manifests)
            for interval, entry in sorted(manifest.items())
            if window.start <= interval < window.end and entry.components
        ]


class Sealer:
    """Keeps the blocks that it has seen, decoded, so that only changed ones are read again.

    Before a forgotten user's handle is erased, `save` gets the marker that withholds its mentions.
    """

    def __init__(
        self,
        store: Store,
        *,
        keep_blocks: bool = True,
        save: Callable[[list[Marker]], None] = lambda _: None,
    ) -> None:
        self._store, self._keep_blocks, self._save = store, keep_blocks, save
        self._cache: dict[tuple[int, int], tuple[Entry, pa.RecordBatch]] = {}

    def seal_due(self, state: State, oldest: int, *, everything: bool = False) -> None:
        """Seal the shards with intervals to expire, users to erase, or many live counts."""
        for shard, found in enumerate(state.shards):
            live = found["live_bytes"]
            if (
                found["oldest"] < oldest
                or found["purged"] != found["forgets"]
                or found["sealer"]
                or (live and everything)
                or live > max(_LIVE_MINIMUM, _LIVE_SHARE * found["sealed_bytes"])
            ):
                self._seal(shard, oldest)

    def seal_all(self, oldest: int) -> Snapshot:
        sealed = [self._seal(shard, oldest) for shard in self._store.shards]
        markers = (marker for one in sealed for marker in one.markers)
        erasures = Erasures.from_markers(markers, self._store.settings.interval)
        return Snapshot(
            State([one.state for one in sealed]), [one.manifest for one in sealed], erasures
        )

    def read(self, entries: Iterable[tuple[int, int, Entry]]) -> pa.Table:
        """The blocks that `Snapshot.entries` lists."""
        return pa.Table.from_batches(
            [
                blocks.as_counts(self._block(shard, interval, entry), interval)
                for shard, interval, entry in entries
            ],
            COUNTS,
        )

    def _seal(self, shard: int, oldest: int) -> Frozen:
        while True:
            token = secrets.randbits(62) + 1
            frozen = freeze(self._store, shard, token, oldest)
            self._swap(shard, token, frozen, self._changes(shard, frozen))
            if not frozen.leftover:
                return frozen

    def _changes(self, shard: int, frozen: Frozen) -> dict[int, _Change]:
        oldest, changes = frozen.state["oldest"], {}
        purging = frozen.state["purged"] != frozen.state["forgets"]
        for interval in frozen.manifest.keys() | frozen.counts.keys():
            entry = frozen.manifest.get(interval)
            if interval < oldest:
                changes[interval] = _Change()
            elif interval in frozen.counts or (purging and entry):
                parts = [self._block(shard, interval, entry)] if entry else []
                if interval in frozen.counts:
                    parts += frozen.counts[interval]
                elif frozen.erasures.survives(parts[0]["user"], interval).all():
                    continue
                changes[interval] = self._rewrite(shard, interval, parts, frozen)
        return changes

    def _rewrite(
        self, shard: int, interval: int, parts: Sequence[pa.RecordBatch], frozen: Frozen
    ) -> _Change:
        rows = blocks.merge(parts)
        survives = frozen.erasures.survives(rows["user"], interval)
        if not survives.all():
            erased = rows.filter(~survives)
            if handles := handles_in(erased["user"], erased["concept"]):
                mentions = frozen.erasures.mentions_of(handles)
                self._save(forgets(mentions, self._store.settings.interval))
            # Merging again drops the erased names from the dictionaries.
            rows = blocks.merge([rows.filter(survives)])
        with self._store.redis() as client:
            sealed_ids = client.get(self._store.key(shard, f"ids:{interval}"))
        ids = frozen.ids["digest"][frozen.ids["interval"] == interval]
        if sealed_ids:
            ids = np.concatenate([blocks.decode_ids(sealed_ids), ids])

        block, table = blocks.encode_block(rows), blocks.encode_ids(ids) if len(ids) else b""
        entry = Entry(xxh3_128_hexdigest(block), len(rows), len(block) + len(table))
        self._keep(shard, interval, entry, rows)
        return _Change(entry, block, table)

    def _swap(self, shard: int, token: int, frozen: Frozen, changes: dict[int, _Change]) -> None:
        names = [STATE, "frozen", "frozen-seen", "blocks", "forgotten"]
        values: list[object] = []
        for interval, (entry, block, ids) in changes.items():
            names += [f"block:{interval}", f"ids:{interval}"]
            values += [interval, str(entry or ""), block, ids]
            if entry:
                frozen.manifest[interval] = entry
            else:
                frozen.manifest.pop(interval, None)
                self._cache.pop((shard, interval), None)
        entries = frozen.manifest.values()
        totals = sum(entry.components for entry in entries), sum(entry.size for entry in entries)
        keys = [self._store.key(shard, name) for name in names]
        if not self._store.run("swap", keys, [token, frozen.state["forgets"], *totals, *values]):
            raise UnavailableError(f"Shard {shard} in Redis changed while it was being sealed.")

    def _block(self, shard: int, interval: int, entry: Entry) -> pa.RecordBatch:
        cached = self._cache.get((shard, interval))
        if cached and cached[0] == entry:
            return cached[1]
        key = self._store.key(shard, f"block:{interval}")
        with self._store.redis() as client:
            block = client.get(key) or b""
        if xxh3_128_hexdigest(block) != entry.digest:
            raise UnavailableError(
                f"The block {key} in Redis is not the one listed for it. If this goes on, it was "
                "changed from outside: restore a backup or run `signal-stream reset`."
            )
        self._keep(shard, interval, entry, rows := blocks.decode_block(block))
        return rows

    def _keep(self, shard: int, interval: int, entry: Entry, rows: pa.RecordBatch) -> None:
        if self._keep_blocks:
            self._cache[shard, interval] = entry, rows
