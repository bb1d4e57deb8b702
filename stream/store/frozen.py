"""Setting a shard's live counts aside, and reading them without blocking Redis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.errors import UnavailableError
from stream.pipeline.erasure import Erasures
from stream.store.blocks import split_live
from stream.store.connection import Store
from stream.store.packing import SEEN
from stream.store.state import ShardState

_KEYS = ("state", "live", "seen", "frozen", "frozen-seen", "blocks", "forgotten", "hidden")
_PAGE = 10_000


class Entry(NamedTuple):
    """What a shard's manifest says of one interval's block."""

    digest: str
    components: int

    def __str__(self) -> str:
        return f"{self.digest} {self.components}"


@dataclass(frozen=True)
class Frozen:
    # Whether these are an interrupted seal's counts, so that newer ones are still live.
    leftover: bool
    state: ShardState
    manifest: dict[int, Entry]
    erasures: Erasures
    counts: dict[int, pa.RecordBatch]
    ids: np.ndarray


def freeze(store: Store, shard: int, token: int, oldest: int) -> Frozen:
    keys = [store.key(shard, name) for name in _KEYS]
    leftover, components, seen, *hashes = store.run("freeze", keys, [token, oldest])
    state, manifest, forgotten, hidden = (
        dict(zip(flat[::2], flat[1::2], strict=True)) for flat in hashes
    )

    counts: dict[bytes, bytes] = {}
    ids: set[bytes] = set()
    with store.redis() as client:
        pages = ((client.hscan, "frozen", counts), (client.sscan, "frozen-seen", ids))
        for scan, name, found in pages:
            cursor = None
            while components and cursor != 0:
                cursor, page = scan(store.key(shard, name), cursor or 0, count=_PAGE)
                found.update(page)
    # A scan that spans a failover can miss entries.
    if (len(counts), len(ids)) != (components, seen):
        raise UnavailableError(f"Shard {shard} in Redis changed while it was being read.")

    return Frozen(
        bool(leftover),
        ShardState.parse(state),
        {int(interval): _entry(text) for interval, text in manifest.items()},
        Erasures(
            {_digest(user): int(interval) for user, interval in forgotten.items()},
            frozenset(_digest(name) for name, value in hidden.items() if value.startswith(b"h")),
        ),
        split_live(counts),
        np.frombuffer(b"".join(ids), SEEN),
    )


def _entry(text: bytes) -> Entry:
    digest, components = text.split()
    return Entry(digest.decode(), int(components))


def _digest(field: bytes) -> int:
    return int.from_bytes(field, "little")
