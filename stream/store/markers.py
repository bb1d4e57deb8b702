"""Reading the markers that count.lua leaves for `forget`, `hide` and `show`."""

import struct
from collections.abc import Iterator, Mapping

from stream.events.controls import Marker
from stream.pipeline.erasure import Erasures
from stream.store.connection import Store

_HIDDEN = struct.Struct("<cd")


def parse_markers(
    forgotten: Mapping[bytes, bytes], hidden: Mapping[bytes, bytes], interval: int
) -> Iterator[Marker]:
    """From a shard's two hashes. A `forget` is dated at the end of the last interval it erased."""
    for field, erased in forgotten.items():
        yield Marker("forget", int.from_bytes(field, "little"), (int(erased) + 1) * interval - 1e-3)
    for field, value in hidden.items():
        action, time = _HIDDEN.unpack(value)
        yield Marker("hide" if action == b"h" else "show", int.from_bytes(field, "little"), time)


def read_markers(store: Store) -> list[Marker]:
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for shard in store.shards:
            pipeline.hgetall(store.key(shard, "forgotten"))
            pipeline.hgetall(store.key(shard, "hidden"))
        hashes = pipeline.execute()
    return [
        marker
        for forgotten, hidden in zip(hashes[::2], hashes[1::2], strict=True)
        for marker in parse_markers(forgotten, hidden, store.settings.interval)
    ]


def read_erasures(store: Store) -> Erasures:
    """Of all shards together: an older `hide` in one can be undone by a `show` in another."""
    return Erasures.from_markers(read_markers(store), store.settings.interval)
