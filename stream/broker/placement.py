"""Keeping each key of a compacted topic on its partition after partitions have been added.

Kafka orders and compacts within a partition. A key that moved would leave its old message behind
for ever, where no tombstone reaches it.
"""

from collections.abc import Mapping
from itertools import batched

from stream.broker.internals.records import partitions_of

_KEYS_AT_ONCE = 4096


def partitions_in_use(places: Mapping[bytes, int], partitions: int) -> int | None:
    """The most partitions over which keys can be spread and stay at their `places`, if any."""

    def keeps_all(count: int) -> bool:
        return all(
            partitions_of(keys, count) == [places[key] for key in keys]
            for keys in batched(places, _KEYS_AT_ONCE, strict=False)
        )

    return next(filter(keeps_all, range(partitions, 0, -1)), None)
