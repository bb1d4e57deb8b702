"""Reading the markers that count.lua leaves for `forget`, `hide` and `show`."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from stream.events.controls import Marker, forgets
from stream.pipeline.erasure import Erasures
from stream.store.connection import Store

_HIDDEN = struct.Struct("<cd")


def parse_markers(
    forgotten: Mapping[bytes, bytes], hidden: Mapping[bytes, bytes], interval: int
) -> Iterator[Marker]:
    """From a shard's two hashes."""
    yield from forgets({_digest(field): int(last) for field, last in forgotten.items()}, interval)
    for field, value in hidden.items():
        action, time = _HIDDEN.unpack(value)
        yield Marker("hide" if action == b"h" else "show", _digest(field), time)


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


def read_forgotten(store: Store, users: Iterable[int]) -> dict[int, int]:
    """The last interval erased, for those of the users' digests that are forgotten."""
    by_shard: dict[int, list[bytes]] = defaultdict(list)
    for user in users:
        by_shard[user % len(store.shards)].append(user.to_bytes(8, "little"))
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for shard, fields in by_shard.items():
            pipeline.hmget(store.key(shard, "forgotten"), fields)
        replies = pipeline.execute()
    return {
        _digest(field): int(last)
        for fields, reply in zip(by_shard.values(), replies, strict=True)
        for field, last in zip(fields, reply, strict=True)
        if last is not None
    }


def _digest(field: bytes) -> int:
    return int.from_bytes(field, "little")
