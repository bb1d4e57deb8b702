"""Setting a shard's live counts aside, and reading them without blocking Redis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.errors import UnavailableError
from stream.pipeline.erasure import Erasures
from stream.store.connection import Store
from stream.store.packing import SEEN, unpack_increments
from stream.store.state import ShardState

_KEYS = ("state", "live", "seen", "frozen", "frozen-seen", "blocks", "forgotten", "hidden")
_PAGE = 512  # entries of the list: the increments of a batch, then its ids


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
    counts: dict[int, list[pa.RecordBatch]]
    ids: np.ndarray


def freeze(store: Store, shard: int, token: int, oldest: int) -> Frozen:
    keys = [store.key(shard, name) for name in _KEYS]
    leftover, length, *hashes = store.run("freeze", keys, [token, oldest])
    state, manifest, forgotten, hidden = (
        dict(zip(flat[::2], flat[1::2], strict=True)) for flat in hashes
    )

    counts: dict[int, list[pa.RecordBatch]] = {}
    ids: list[bytes] = []
    for start in range(0, length, _PAGE):
        end = min(start + _PAGE, length)
        with store.redis() as client:
            page = client.lrange(store.key(shard, "frozen"), start, end - 1)
        if len(page) != end - start:
            raise UnavailableError(f"Shard {shard} in Redis changed while it was being read.")
        for interval, rows in unpack_increments(page[::2]).items():
            counts.setdefault(interval, []).append(rows)
        ids += page[1::2]

    return Frozen(
        bool(leftover),
        ShardState.parse(state),
        {int(interval): _entry(text) for interval, text in manifest.items()},
        Erasures(
            {_digest(user): int(interval) for user, interval in forgotten.items()},
            frozenset(_digest(name) for name, value in hidden.items() if value.startswith(b"h")),
        ),
        counts,
        np.frombuffer(b"".join(ids), SEEN),
    )


def _entry(text: bytes) -> Entry:
    digest, components, size = text.split()
    return Entry(digest.decode(), int(components), int(size))


def _digest(field: bytes) -> int:
    return int.from_bytes(field, "little")
