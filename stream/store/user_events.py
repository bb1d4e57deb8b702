"""Finding one user's events among increments, without unpacking the others.

It is apart from `packing` so that ingest need not load Numba.
"""

from collections.abc import Iterable

import numpy as np

from stream.events.digests import SEPARATOR
from stream.model.arrays import Ints
from stream.model.kernels import kernel
from stream.store.packing import EVENT_END

_END = EVENT_END[0]


class UserEvents:
    """Where they are. It holds no copy, since a request may wait for the memory to make one."""

    def __init__(self, user: str, increments: Iterable[bytes]) -> None:
        field = SEPARATOR + user.encode() + SEPARATOR
        self._field = np.frombuffer(field, np.uint8)
        self._holding = [np.frombuffer(one, np.uint8) for one in increments if field in one]
        self.size = self._copy_to(np.empty(0, np.uint8))  # in bytes

    def packed(self) -> bytes:
        self._copy_to(own := np.empty(self.size, np.uint8))
        return own.tobytes()

    def _copy_to(self, own: Ints) -> int:
        size = 0
        for packed in self._holding:
            size += _copy_events(packed, self._field, own[size:])
        return size


@kernel
def _copy_events(packed: Ints, field: Ints, own: Ints) -> int:
    """Those with this second field, as far as `own` has room. Returns the bytes of them all."""
    start, size, last = 0, 0, len(packed) - 1
    while start < last:
        at, matched = start, 0
        while at < last and packed[at] != field[0]:
            at += 1
        while at < last and matched < len(field) and packed[at] == field[matched]:
            at, matched = at + 1, matched + 1
        while at < last and packed[np.uint64(at)] != _END:
            at += 1
        if matched == len(field):
            for place in range(min(at + 1 - start, len(own) - size)):
                own[np.uint64(size + place)] = packed[np.uint64(start + place)]
            size += at + 1 - start
        start = at + 1
    return size
