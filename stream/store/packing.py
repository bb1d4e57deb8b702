"""Events and controls as the bytes that count.lua reads, and the increments that it keeps."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.controls import Marker
from stream.events.digests import SEPARATOR, Digests
from stream.model.arrays import Ints, run_bounds, sorting_order
from stream.store.old_links import respelled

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
        # The event's run of bytes among the increments.
        ("from", "<u4"),
        ("to", "<u4"),
    ]
)
_CONTROL = struct.Struct("<cQdI")
_LAST_INTERVAL = 2**32 - 1
_END = b"\xfe"  # like the separator, in no UTF-8 text
# An event's second and its weight share a field. Format 1 had the weight alone, which is second 0.
_WEIGHT_BITS = 10


class PackedEvents(NamedTuple):
    intervals: list[int]
    events: bytes
    increments: bytes


def pack_markers(markers: Iterable[Marker], interval: int) -> bytes:
    return b"".join(
        _CONTROL.pack(
            marker.action[0].encode(),
            marker.target,
            marker.time,
            min(int(marker.time // interval), _LAST_INTERVAL),
        )
        for marker in markers
    )


def pack_events(
    events: pa.RecordBatch, users: Digests, bounds: npt.NDArray[np.intp], interval: int
) -> Iterator[PackedEvents]:
    """Pack the events between each two `bounds`. `users` holds their users' digests."""
    rows = np.zeros(len(events), _EVENT)
    rows["user"], rows["time"] = users, events["time"].to_numpy()
    intervals, seconds = np.divmod(rows["time"].astype(np.int64), interval)
    rows["interval"] = rows["id"]["interval"] = intervals
    # A "not this" is no activity, so it is no witness of the time.
    rows["time"][events["weight"].to_numpy() == 0] = -1
    rows["id"]["digest"] = events["id"].to_numpy()
    rows["has_id"] = rows["id"]["digest"] != 0

    _, offsets, data = _increments(events, intervals, seconds).buffers()
    starts = np.frombuffer(offsets, np.int32)
    for low, high in pairwise(bounds):
        part, runs = rows[low:high], starts[low : high + 1] - starts[low]
        numbers, part["key"] = np.unique(part["interval"], return_inverse=True)
        part["from"], part["to"] = runs[:-1], runs[1:]
        packed = data[int(starts[low]) : int(starts[high])].to_pybytes()
        yield PackedEvents(numbers.tolist(), part.tobytes(), packed)


def _increments(events: pa.RecordBatch, intervals: Ints, seconds: Ints) -> pa.BinaryArray:
    """For each event: its interval, user, second with weight, and concepts, and then `_END`."""
    amounts = seconds << _WEIGHT_BITS | events["weight"].to_numpy()
    heads = pa.array(intervals), events["user"], pa.array(amounts)
    parts = [column.cast(pa.string()).view(pa.binary()) for column in heads]
    parts.append(pc.binary_join(events["concepts"].cast(pa.list_(pa.binary())), SEPARATOR))
    return pc.binary_join_element_wise(pc.binary_join_element_wise(*parts, SEPARATOR), b"", _END)


def unpack_increments(packed: Sequence[bytes]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each interval with its rows, as a block has them but not added up. Names may repeat."""
    fields = _Fields(b"".join(packed))
    intervals = fields.at(fields.firsts).cast(pa.int64()).to_numpy()
    order = sorting_order(intervals)
    for low, high in pairwise(run_bounds(intervals[order])):
        first, last = fields.firsts[order[low:high]], fields.lasts[order[low:high]]
        mentions = last - first - 2
        event, mention = np.repeat(np.arange(len(first)), mentions), np.arange(mentions.sum())
        concepts = fields.at(mention + (last + 1 - np.cumsum(mentions))[event])
        amounts = fields.at(first + 2).cast(pa.int64()).to_numpy()[event]
        if amounts.min(initial=2**_WEIGHT_BITS) < 2**_WEIGHT_BITS:
            concepts = respelled(concepts)  # With no second, some may be of format 1.
        columns = {
            "user": pa.DictionaryArray.from_arrays(event, fields.at(first + 1)),
            "concept": pa.DictionaryArray.from_arrays(mention, concepts),
            "count": amounts % 2**_WEIGHT_BITS,
            "second": (amounts >> _WEIGHT_BITS).astype(np.int32),
        }
        yield int(intervals[order[low]]), pa.record_batch(columns)


def joined(increments: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The same increments, with neighbours joined until they have `size` bytes."""
    parts, length = [], 0
    for packed in increments:
        parts.append(packed)
        if (length := length + len(packed)) >= size:
            yield b"".join(parts)
            parts, length = [], 0
    if parts:
        yield b"".join(parts)


def events_by(user: str, increments: Iterable[bytes]) -> Iterator[memoryview]:
    """One user's events among some increments, found without unpacking the others."""
    field = SEPARATOR + user.encode() + SEPARATOR
    for packed in increments:
        end = 0
        while (at := packed.find(field, end)) >= 0:
            start, end = packed.rfind(_END, 0, at) + 1, packed.index(_END, at) + 1
            # A concept or an amount may be spelt like the user, who is the second field.
            if packed.index(SEPARATOR, start) == at:
                yield memoryview(packed)[start:end]


class _Fields:
    """The fields of some increments, left where they are: Arrow's splitting copies them twice."""

    def __init__(self, packed: bytes) -> None:
        data = np.frombuffer(packed, np.uint8)
        cuts = np.flatnonzero(data >= _END[0])
        # Each event's first field and its last.
        self.lasts = np.flatnonzero(data[cuts] == _END[0])
        self.firsts = np.append(0, self.lasts[:-1] + 1)
        # Fields and separators take turns.
        bounds = np.append(0, np.column_stack([cuts, cuts + 1])).astype(np.int32)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(packed)]
        self._parts = pa.Array.from_buffers(pa.binary(), 2 * len(cuts), buffers)

    def at(self, numbers: Ints) -> pa.StringArray:
        return self._parts.take(2 * numbers).view(pa.string())
