"""Events and controls as the bytes that count.lua reads, and the increments that it keeps."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha1
from itertools import pairwise
from typing import NamedTuple

import numpy as np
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
        ("user", "<u8"),
        ("time", "<f8"),
        ("end", "<u4"),  # of the event's bytes among the increments
        ("newest", "<u4"),  # the Nth row has the place of the Nth newest event
    ]
)
_CONTROL = struct.Struct("<cQdI")
_LAST_INTERVAL = 2**32 - 1
EVENT_END = b"\xfe"  # like the separator, in no UTF-8 text
# An event's second and its weight share a field. Format 1 had the weight alone, which is second 0.
_WEIGHT_BITS = 10


class PackedEvents(NamedTuple):
    """One shard's events: those with ids and then the others, each in the order of intervals."""

    runs: list[tuple[int, int]]  # an interval and a number of events, all with ids or all without
    with_ids: list[int]  # the intervals of the runs that have ids
    events: bytes
    ids: bytes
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
    events: pa.RecordBatch, users: Digests, shard_of: Ints, shards: int, interval: int
) -> Iterator[PackedEvents]:
    """Each shard's events, by `shard_of`. `users` holds their users' digests."""
    times, digests = events["time"].to_numpy(), events["id"].to_numpy()
    intervals = times.astype(np.int64) // interval
    # The sort is stable, so that of two events with one id the first counts.
    span = int(intervals.max(initial=0)) - (oldest := int(intervals.min(initial=2**32))) + 1
    run_of = (2 * shard_of.astype(np.int64) + (digests == 0)) * span + intervals - oldest
    order = sorting_order(run_of)
    shard_of, intervals, times = shard_of[order], intervals[order], times[order]

    rows, ids = np.empty(len(order), _EVENT), np.empty(len(order), SEEN)
    ids["digest"], ids["interval"] = digests[order], intervals
    seconds = times.astype(np.int64) - intervals * interval
    in_order = events.select(["user", "weight", "concepts"]).take(order)
    # A "not this" is no activity, so it is no witness of the time.
    times[in_order["weight"].to_numpy() == 0] = -1
    rows["user"], rows["time"] = users[order], times
    _, offsets, data = _increments(in_order, intervals, seconds).buffers()
    starts = np.frombuffer(offsets, np.int32)

    runs: list[list[tuple[int, int]]] = [[] for _ in range(shards)]
    for low, high in pairwise(run_bounds(run_of[order]).tolist()):
        runs[shard_of[low]].append((int(intervals[low]), high - low))
    bounds = np.searchsorted(shard_of, np.arange(shards + 1)).tolist()
    for own, (low, high) in zip(runs, pairwise(bounds), strict=True):
        part = rows[low:high]
        part["end"] = starts[low + 1 : high + 1] - starts[low]
        part["newest"] = np.argsort(times[low:high], kind="stable")[::-1]
        known = ids[low : low + np.count_nonzero(ids["digest"][low:high])]
        with_ids = known["interval"][run_bounds(known["interval"])[:-1]].tolist()
        packed = data[int(starts[low]) : int(starts[high])].to_pybytes()
        yield PackedEvents(own, with_ids, part.tobytes(), known.tobytes(), packed)


def batch_digest(increments: bytes) -> int:
    """What a batch adds to its shard's checksum. count.lua does the same if it drops an event."""
    return int.from_bytes(sha1(increments, usedforsecurity=False).digest()[:6])


def _increments(events: pa.RecordBatch, intervals: Ints, seconds: Ints) -> pa.BinaryArray:
    """For each event: its interval, user, second with weight, and concepts, then `EVENT_END`."""
    amounts = seconds << _WEIGHT_BITS | events["weight"].to_numpy()
    heads = pa.array(intervals), events["user"], pa.array(amounts)
    parts = [column.cast(pa.string()).view(pa.binary()) for column in heads]
    parts.append(pc.binary_join(events["concepts"].cast(pa.list_(pa.binary())), SEPARATOR))
    return pc.binary_join_element_wise(
        pc.binary_join_element_wise(*parts, SEPARATOR), b"", EVENT_END
    )


def unpack_increments(packed: Sequence[bytes]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each interval with its rows, as a block has them but not added up. Names may repeat."""
    fields = _Fields(b"".join(packed))
    intervals = fields.at(fields.firsts).cast(pa.int64()).to_numpy()
    order = sorting_order(intervals)
    for low, high in pairwise(run_bounds(intervals[order])):
        first, last = fields.firsts[order[low:high]], fields.lasts[order[low:high]]
        mentions = last - first - 2
        event = np.repeat(np.arange(len(first), dtype=np.int32), mentions)
        mention = np.arange(mentions.sum(), dtype=np.int32)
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


class _Fields:
    """The fields of some increments, left where they are: Arrow's splitting copies them twice."""

    def __init__(self, packed: bytes) -> None:
        data = np.frombuffer(packed, np.uint8)
        cuts = np.flatnonzero(data >= EVENT_END[0])
        # Each event's first field and its last.
        self.lasts = np.flatnonzero(data[cuts] == EVENT_END[0])
        self.firsts = np.append(0, self.lasts[:-1] + 1)
        # Fields and separators take turns.
        bounds = np.append(0, np.column_stack([cuts, cuts + 1])).astype(np.int32)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(packed)]
        self._parts = pa.Array.from_buffers(pa.binary(), 2 * len(cuts), buffers)

    def at(self, numbers: Ints) -> pa.StringArray:
        return self._parts.take(2 * numbers).view(pa.string())
