"""Expanding a compressed batch a piece at a time, since a few kilobytes can hold gigabytes."""

import io
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Self

import lz4.frame
import snappy
import zstandard
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint

from stream.broker.internals.records import encode_record

PIECE_BYTES = 1 << 19
# No record that the service accepts or writes is longer.
LONGEST_VALUE = 8 << 20
# What a record costs to hold beyond its bytes, roughly, or a poll could have a million empty ones.
RECORD_BYTES = 64
_VARINT_BYTES = 10
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16


class CutValue(bytes):
    """The beginning of a value that is too long to hold. `size` is its whole length."""

    size: int

    @classmethod
    def of(cls, beginning: bytes, size: int) -> Self:
        value = cls(beginning)
        value.size = size
        return value


# Whole records: their bytes; their number; the last one's place in its batch, unless the batch is
# whole; and if it is one record whose value was cut, that value's length. A plain tuple, for speed.
type Piece = tuple[bytes, int, int | None, int | None]


def pieces(codec: int, data: bytes, records: int) -> Iterable[Piece]:
    """A batch's `records`, from the bytes after its header."""
    chunks = _EXPANDERS[codec](data) if codec else iter((data,))
    read, room = [], LONGEST_VALUE - records * RECORD_BYTES
    for chunk in chunks:
        read.append(chunk)
        if (room := room - len(chunk)) < 0:
            return _split(_Stream(chain(read, chunks)))
    # Finding where records begin takes a loop, which a batch that fits in a poll is spared.
    return ((b"".join(read), records, None, None),)


def _split(stream: _Stream) -> Iterator[Piece]:
    while stream.peek(1):
        yield _next_piece(stream)


def without_headers(body: bytes, at: int) -> tuple[bytes, int]:
    """The record at that place in a piece, and the place after it."""
    stream = _Stream(iter([body]))
    stream.take(at, 0)
    return _cut_record(stream)[0], stream.position


class _Stream:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held = chunks, memoryview(b"")
        self.position = 0

    def peek(self, size: int) -> memoryview:
        """Shorter only at the end."""
        parts: list[bytes | memoryview] = [self._held] if self._held else []
        missing = size - len(self._held)
        while missing > 0 and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            missing -= len(chunk)
        if parts and parts[-1] is not self._held:
            self._held = memoryview(b"".join(parts))
        return self._held[:size]

    def take(self, size: int, most: int) -> bytes:
        """Moves past `size` bytes, and returns the first `most` of them."""
        kept = bytes(self.peek(min(size, most)))
        self.position += size
        while size > len(self._held):
            size -= len(self._held)
            self._held = memoryview(next(self._chunks))
        self._held = self._held[size:]
        return kept

    def number(self) -> int:
        number, size = decode_varint(self.peek(_VARINT_BYTES), 0)
        self.take(size, 0)
        return int(number)


def _next_piece(stream: _Stream) -> Piece:
    ahead = stream.peek(PIECE_BYTES + _VARINT_BYTES)
    end = last = records = 0
    while end < min(len(ahead), PIECE_BYTES):
        length, start = decode_varint(ahead, end)
        if length > LONGEST_VALUE:
            break
        end, last, records = start + length, start, records + 1
    if not records:
        return _cut_record(stream)
    body = stream.take(end, end)
    _, at = decode_varint(body, last + 1)  # the timestamp
    return body, records, decode_varint(body, at)[0], None


def _cut_record(stream: _Stream) -> Piece:
    """The next record, without its headers and cut to what can be held."""
    length = stream.number()
    end = stream.position + length
    _, later, place, key_size = (stream.number() for _ in range(4))
    key = stream.take(key_size, PIECE_BYTES) if key_size >= 0 else None
    size = stream.number()
    value = stream.take(size, LONGEST_VALUE) if size >= 0 else None
    stream.take(end - stream.position, 0)
    body = encode_record(place, key, value, (), later)
    return body, 1, place, size if size > LONGEST_VALUE else None


def _gzip(data: bytes) -> Iterator[bytes]:
    while data:  # one member after another
        member = zlib.decompressobj(wbits=31)
        while not member.eof:
            if not (chunk := member.decompress(data, PIECE_BYTES)) and not member.eof:
                raise EOFError("a gzip member is cut short")
            data = member.unconsumed_tail
            yield chunk
        data = member.unused_data.lstrip(b"\0")


def _zstd(data: bytes) -> Iterator[bytes]:
    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    while chunk := reader.read(PIECE_BYTES):
        yield chunk


def _lz4(data: bytes) -> Iterator[bytes]:
    context, rest, ended = lz4.frame.create_decompression_context(), memoryview(data), False
    while not ended:
        chunk, used, ended = lz4.frame.decompress_chunk(context, rest, PIECE_BYTES)
        if not (chunk or used):
            raise EOFError("an LZ4 frame is cut short")
        rest = rest[used:]
        yield chunk


def _snappy(data: bytes) -> Iterator[bytes]:
    """A block expands whole, but to 22 times its size at most. Only Java's framing has several."""
    if not data.startswith(_XERIAL_MAGIC):
        yield snappy.decompress(data)
        return
    at, gathered = _XERIAL_HEADER_BYTES, io.BytesIO()
    while at < len(data):
        (size,), at = struct.unpack_from(">I", data, at), at + 4
        gathered.write(snappy.decompress(data[at : (at := at + size)]))
        if gathered.tell() >= PIECE_BYTES or at >= len(data):
            yield gathered.getvalue()
            gathered = io.BytesIO()


_EXPANDERS: dict[int, Callable[[bytes], Iterator[bytes]]] = {
    DefaultRecordBatch.CODEC_GZIP: _gzip,
    DefaultRecordBatch.CODEC_SNAPPY: _snappy,
    DefaultRecordBatch.CODEC_LZ4: _lz4,
    DefaultRecordBatch.CODEC_ZSTD: _zstd,
}
