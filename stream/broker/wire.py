"""The records inside a Kafka batch, in message format 2, where numbers are zigzag varints.

A record is its length, an unused byte, its timestamp and offset relative to the batch's, its key,
its value and its headers. See "Message Format" in Kafka's documentation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

Headers = Sequence[tuple[str, bytes]]


class Head(NamedTuple):
    base_offset: int
    first_timestamp: int
    records: int


@dataclass
class Columns:
    """Records without their headers. Timestamps are in milliseconds."""

    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    by_broker: list[bool] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)

    def add(
        self, offset: int, stamp: int, appended: int | None, key: bytes | None, value: bytes | None
    ) -> None:
        self.offsets.append(offset)
        self.timestamps.append(stamp or 0)
        self.by_broker.append(appended is not None)
        self.keys.append(key)
        self.values.append(value)

    def read_batch(self, head: Head, body: bytes, appended: int | None) -> None:
        """`appended` is the broker's timestamp for the batch, which replaces the records' own."""
        offsets, stamps, keys, values = self.offsets, self.timestamps, self.keys, self.values
        base_offset, first_timestamp, records = head
        end = 0
        for _ in range(records):
            length, at = _read(body, end)
            end = at + length
            later, at = _read(body, at + 1)
            further, at = _read(body, at)
            size, at = _read(body, at)
            keys.append(body[at : (at := at + size)] if size >= 0 else None)
            size, at = _read(body, at)
            values.append(body[at : at + size] if size >= 0 else None)
            offsets.append(base_offset + further)
            stamps.append(first_timestamp + later if appended is None else appended)
        self.by_broker += [appended is not None] * records


def _read(body: bytes, at: int) -> tuple[int, int]:
    byte = body[at]
    number, shift = byte & 127, 0
    while byte > 127:
        at, shift = at + 1, shift + 7
        byte = body[at]
        number |= (byte & 127) << shift
    return (number >> 1) ^ -(number & 1), at + 1


@lru_cache(1 << 16)
def _varint(number: int) -> bytes:
    zigzag = (number << 1) ^ (number >> 63)
    groups = [zigzag >> shift & 127 for shift in range(0, zigzag.bit_length() or 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def encode_record(place: int, key: bytes | None, value: bytes | None, headers: Headers) -> bytes:
    """The record at `place` in its batch, with the batch's timestamp."""
    parts = [
        b"\0\0",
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
