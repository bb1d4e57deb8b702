"""Setting a shard's live counts aside, and reading them without blocking Redis."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.errors import UnavailableError
from stream.pipeline.erasure import Erasures
from stream.store.blocks import merge
from stream.store.connection import Store
from stream.store.packing import SEEN, unpack_increments
from stream.store.state import ShardState

_KEYS = ("state", "live", "seen", "frozen", "frozen-seen", "blocks", "forgotten", "hidden")
_PAGE_BYTES = 2**21
_ROWS_WORTH_ADDING = 2**17

# For each interval, rows that have yet to be added up.
Parts = dict[int, list[pa.RecordBatch]]


class Entry(NamedTuple):
    """What a shard's manifest says of one interval's block."""

    digest: str
    components: int
    size: int  # in bytes, with the ids

    def __str__(self) -> str:
        return f"{self.digest} {self.components} {self.size}"


@dataclass(frozen=True)
class Frozen:
    # Whether these are an interrupted seal's counts, so that newer ones are still live.
    leftover: bool
    state: ShardState
    manifest: dict[int, Entry]
    erasures: Erasures
    counts: Parts
    ids: np.ndarray


def freeze(store: Store, shard: int, token: int, oldest: int) -> Frozen:
    keys = [store.key(shard, name) for name in _KEYS]
    leftover, length, *hashes = store.run("freeze", keys, [token, oldest])
    state, manifest, forgotten, hidden = (
        dict(zip(flat[::2], flat[1::2], strict=True)) for flat in hashes
    )

    return Frozen(
        bool(leftover),
        ShardState.parse(state),
        {int(interval): _entry(text) for interval, text in manifest.items()},
        Erasures(
            {_digest(user): int(interval) for user, interval in forgotten.items()},
            frozenset(_digest(name) for name, value in hidden.items() if value.startswith(b"h")),
        ),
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


def _entry(text: bytes) -> Entry:
    digest, components, size = text.split()
    return Entry(digest.decode(), int(components), int(size))


def _digest(field: bytes) -> int:
    return int.from_bytes(field, "little")
