"""The records inside a Kafka batch, in message format 2, where numbers are zigzag varints.

A record is its length, an unused byte, its timestamp and offset relative to the batch's, its key,
its value and its headers. See "Message Format" in Kafka's documentation.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Headers = Sequence[tuple[str, bytes]]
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
    keys: list[bytes | None]
    values: list[bytes | None]


def read_batches(batches: Sequence[tuple[Head, bytes]]) -> Columns:
    """A field at a time for all records, since only finding where each begins needs a loop."""
    heads = np.array([head for head, _ in batches], np.int64).reshape(-1, len(Head._fields))
    base_offset, timestamp, by_broker, _ = np.repeat(heads, heads[:, -1], axis=0).T
    body = b"".join([body for _, body in batches])
    data = np.frombuffer(body, np.uint8)

    at = _after_lengths(body) + 1
    later, further = _read(data, at), _read(data, at)
    keys, values = _read_bytes(body, data, at), _read_bytes(body, data, at)
    timestamps = np.where(by_broker, timestamp, timestamp + later)
    return Columns(base_offset + further, timestamps, by_broker == 1, keys, values)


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


def _read_bytes(body: bytes, data: npt.NDArray[np.uint8], at: Numbers) -> list[bytes | None]:
    sizes = _read(data, at)
    runs = zip(at.tolist(), (at + sizes).tolist(), strict=True)
    at += np.maximum(sizes, 0)
    return [body[low:high] if low <= high else None for low, high in runs]


@lru_cache(1 << 16)
def _varint(number: int) -> bytes:
    zigzag = (number << 1) ^ (number >> 63)
    groups = [zigzag >> shift & 127 for shift in range(0, zigzag.bit_length() or 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def encode_record(
    place: int, key: bytes | None, value: bytes | None, headers: Headers, later: int = 0
) -> bytes:
    """The record at `place` in its batch, `later` milliseconds after the batch's timestamp."""
    parts = [
        b"\0" + _varint(later) if later else b"\0\0",
        _varint(place),
        _varint(-1 if key is None else len(key)),
        key or b"",
        _varint(-1 if value is None else len(value)),
        value or b"",
        _varint(len(headers)),
    ]
    for name, text in headers:
        parts += _header_name(name), _varint(len(text)), text
    body = b"".join(parts)
    return _varint(len(body)) + body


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
