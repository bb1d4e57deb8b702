"""The records inside a Kafka batch, in message format 2, where numbers are zigzag varints.

A record is its length, an unused byte, its timestamp and offset relative to the batch's, its key,
its value and its headers. See "Message Format" in Kafka's documentation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from stream.events.lines import Lines

Headers = Sequence[tuple[str, bytes]] | bytes  # or what `encode_headers` made of them
Numbers = npt.NDArray[np.int64]
_SEED, _MIXER = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)


class Head(NamedTuple):
    base_offset: int
    timestamp: int  # the first record's; or, if it is `by_broker`, that of them all
    by_broker: bool
    records: int


class Columns(NamedTuple):
    """Records without their headers. Timestamps are in milliseconds."""

    offsets: Numbers
    timestamps: Numbers
    by_broker: npt.NDArray[np.bool_]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]


@dataclass(frozen=True, eq=False)
class _Field(Sequence[bytes | None]):
    """The records' keys or values, left in the batches until one is asked for."""

    body: bytes
    starts: Numbers
    sizes: Numbers  # -1 for a null

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        start, size = self.starts[row], self.sizes[row]
        return self.body[start : start + size] if size >= 0 else None

    def as_lines(self) -> Sequence[bytes | None]:
        """As the decoder wants them, unless there is a null, which a line cannot be."""
        if not len(self) or self.sizes.min() < 0:
            return self
        # Each is taken with the byte after it, which becomes its line feed.
        bounds = np.column_stack([self.starts, self.starts + self.sizes + 1])
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self.body)]
        runs = pa.Array.from_buffers(pa.large_binary(), bounds.size - 1, buffers)
        text = runs.take(np.arange(0, bounds.size, 2)).buffers()[2]
        ends = np.cumsum(self.sizes + 1) - 1
        (data := np.frombuffer(text, np.uint8))[ends] = ord("\n")
        return Lines(data[: ends[-1] + 1].tobytes(), ends - self.sizes, ends)


def read_batches(batches: Sequence[tuple[Head, bytes]]) -> Columns:
    """A field at a time for all records, since only finding where each begins needs a loop."""
    heads = np.array([head for head, _ in batches], np.int64).reshape(-1, len(Head._fields))
    base_offset, timestamp, by_broker, _ = np.repeat(heads, heads[:, -1], axis=0).T
    body = b"".join([body for _, body in batches])
    data = np.frombuffer(body, np.uint8)

    at = _after_lengths(body) + 1
    later, further = _read(data, at), _read(data, at)
    keys, values = _read_field(body, data, at), _read_field(body, data, at)
    timestamps = np.where(by_broker, timestamp, timestamp + later)
    return Columns(base_offset + further, timestamps, by_broker == 1, keys, values.as_lines())


def _after_lengths(body: bytes) -> Numbers:
    places, at, end = [], 0, len(body)
    while at < end:
        zigzag = shift = 0
        while (byte := body[at]) > 127:
            zigzag |= byte - 128 << shift
            at, shift = at + 1, shift + 7
        places.append(at := at + 1)
        at += (zigzag | byte << shift) >> 1
    return np.array(places, np.int64)


def _read(data: npt.NDArray[np.uint8], at: Numbers) -> Numbers:
    """The number at each place, which moves past it."""
    zigzag, unfinished, shift = np.zeros(len(at), np.uint64), np.arange(len(at)), 0
    while len(unfinished):
        byte = data[at[unfinished]]
        zigzag[unfinished] |= (byte & 127).astype(np.uint64) << shift
        at[unfinished] += 1
        unfinished, shift = unfinished[byte > 127], shift + 7
    return (zigzag >> 1).astype(np.int64) ^ -(zigzag & 1).astype(np.int64)


def _read_field(body: bytes, data: npt.NDArray[np.uint8], at: Numbers) -> _Field:
    sizes = _read(data, at)
    field = _Field(body, at.copy(), sizes)
    at += np.maximum(sizes, 0)
    return field


@lru_cache(1 << 16)
def _varint(number: int) -> bytes:
    zigzag = (number << 1) ^ (number >> 63)
    groups = [zigzag >> shift & 127 for shift in range(0, zigzag.bit_length() or 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def encode_record(
    place: int, key: bytes | None, value: bytes | None, headers: Headers, later: int = 0
) -> bytes:
    """The record at `place` in its batch, `later` milliseconds after the batch's timestamp."""
    parts = (
        b"\0" + _varint(later) if later else b"\0\0",
        _varint(place),
        _varint(-1 if key is None else len(key)),
        key or b"",
        _varint(-1 if value is None else len(value)),
        value or b"",
        headers if isinstance(headers, bytes) else encode_headers(headers),
    )
    body = b"".join(parts)
    return _varint(len(body)) + body


def encode_headers(headers: Sequence[tuple[str, bytes]]) -> bytes:
    """They end with the last one's text."""
    encoded = _varint(len(headers))
    for name, text in headers:
        encoded += _header_name(name) + _varint(len(text)) + text
    return encoded


@lru_cache
def _header_name(name: str) -> bytes:
    return _varint(len(name.encode())) + name.encode()


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    sizes = np.fromiter(map(len, keys), np.uint32, len(keys))
    width = int(sizes.max(initial=0)) // 4 + 1
    words = np.array(keys, f"S{4 * width}").view("<u4").reshape(len(keys), width)

    hashes, whole_words = _SEED ^ sizes, sizes // 4
    for place, word in enumerate(words.T[:-1] * _MIXER):
        mixed = hashes * _MIXER ^ (word ^ word >> 24) * _MIXER
        hashes = np.where(place < whole_words, mixed, hashes)
    rest = words[np.arange(len(keys)), whole_words]
    hashes = np.where(sizes % 4, (hashes ^ rest) * _MIXER, hashes)
    hashes = (hashes ^ hashes >> 13) * _MIXER
    return list((((hashes ^ hashes >> 15) & 0x7FFFFFFF) % partitions).tolist())
