"""Events and controls as the bytes that count.lua reads."""

import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import Control
from stream.events.digests import SEPARATOR, Digests
from stream.pipeline.erasure import target

# An id and its interval, as a member of the set of ids seen.
SEEN = np.dtype([("digest", "<u8"), ("interval", "<u4")])
_EVENT = np.dtype(
    [
        ("id", SEEN),
        ("interval", "<u4"),
        ("key", "<u4"),
        ("has_id", "u1"),
        ("user", "<u8"),
        ("time", "<f8"),
        ("weight", "<u2"),
        ("mentions", "<u2"),
        ("from", "<u4"),
    ]
)
_CONTROL = struct.Struct("<cQdI")
_LAST_INTERVAL = 2**32 - 1


class PackedEvents(NamedTuple):
    intervals: list[int]
    events: bytes
    components: bytes


def pack_controls(controls: Iterable[Control], interval: int) -> bytes:
    return b"".join(
        _CONTROL.pack(
            control.action[0].encode(),
            target(control),
            control.time,
            min(int(control.time // interval), _LAST_INTERVAL),
        )
        for control in controls
    )


def pack_events(
    events: pa.RecordBatch, users: Digests, bounds: npt.NDArray[np.intp], interval: int
) -> Iterator[PackedEvents]:
    """Pack the events between each two `bounds`. `users` holds their users' digests."""
    rows = np.zeros(len(events), _EVENT)
    rows["user"], rows["time"] = users, events["time"].to_numpy()
    rows["interval"] = rows["id"]["interval"] = rows["time"] // interval
    rows["id"]["digest"] = events["id"].to_numpy()
    rows["has_id"] = rows["id"]["digest"] != 0
    rows["weight"] = events["weight"].to_numpy()
    first_mention = events["concepts"].offsets.to_numpy()
    rows["mentions"] = np.diff(first_mention)

    components = _components(events, np.ascontiguousarray(rows["interval"]))
    _, offsets, data = components.buffers()
    starts = np.frombuffer(offsets, np.int32)[first_mention]
    for low, high in pairwise(bounds):
        part = rows[low:high]
        intervals, part["key"] = np.unique(part["interval"], return_inverse=True)
        part["from"] = starts[low:high] - starts[low]
        packed = data[int(starts[low]) : int(starts[high])].to_pybytes()
        yield PackedEvents(intervals.tolist(), part.tobytes(), packed)


def _components(events: pa.RecordBatch, intervals: npt.NDArray[np.uint32]) -> pa.BinaryArray:
    """For each mention, its field in the hash of live counts, after that field's length."""
    event = pc.list_parent_indices(events["concepts"])
    parts = [
        pa.array(intervals).cast(pa.string()).take(event),
        events["user"].take(event),
        events["concepts"].flatten(),
    ]
    fields = pc.binary_join_element_wise(*(part.cast(pa.binary()) for part in parts), SEPARATOR)
    lengths = pc.binary_length(fields).cast(pa.uint16()).view(pa.binary(2)).cast(pa.binary())
    return pc.binary_join_element_wise(lengths, fields, b"")
