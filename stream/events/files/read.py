"""Reading a file of any kind in chunks, each record with its line number."""

import codecs
import io
import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from stream.errors import StreamError
from stream.events.batch import Batch
from stream.events.columnar import plain_events
from stream.events.decode import decode, decode_rest
from stream.events.files.chunk import Chunk
from stream.events.files.delimited import read_delimited
from stream.events.files.json_documents import holds_documents, split_documents
from stream.events.files.tables import Rows
from stream.events.lines import split_lines
from stream.events.options import ReadOptions
from stream.events.times import order_of

_CHUNK_BYTES = 4 << 20
# twarc saves a page of 500 tweets, which is over the limit on a record, as one line.
_MAX_PAGE_BYTES = 16 << 20
# JSON inside a table's cell has its quotes doubled.
_JSON_LINE = re.compile(r'\A\s*\{|^\s*\{\s*"(?!")', re.MULTILINE)
_SERVER_SENT = re.compile(r"^event: \S+\s+data: ", re.MULTILINE)
_NOT_READ = {
    b"PK\x03\x04": "it is a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is a workbook. Save the sheet as CSV",
    b"\xfd7zXZ": "it is compressed with xz. Pipe it in from xzcat",
}
STANDARD_INPUT = Path("-")

_HEAD_BYTES = 1 << 16
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY&SY": "bz2"}


@dataclass(frozen=True)
class Opened:
    head: bytes
    content: BinaryIO  # uncompressed and from its start; seekable only if it is `file`
    file: BinaryIO


def read_file(
    path: Path,
    advance: Callable[[int], None] = lambda done: None,
    options: ReadOptions | None = None,
) -> Iterator[Chunk]:
    """Read JSON Lines, JSON, CSV, TSV or Parquet. `advance` is told how many bytes have been read.

    Bad rows are in each chunk's rejections. Raises StreamError where the file as a whole is
    broken or could be read in two ways.
    """
    options = replace(options or ReadOptions(), max_page_bytes=_MAX_PAGE_BYTES)
    before = 0
    try:
        with open_file(path) as opened:
            for records, lines in _records(opened, options):
                batch = _decode(records, options)
                if batch.undecided_dates:
                    options = _with_order(options, batch, lines)
                    batch = _decode(records, options)
                if lines:
                    yield Chunk(records, lines, batch, options, before)
                    before += len(lines)
                if not opened.file.closed and opened.file.seekable():
                    advance(opened.file.tell())
    except StreamError as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise StreamError(f"{path}{joint}{error}.") from None
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise StreamError(f"{path} cannot be read: {cause}.") from error


def _records(opened: Opened, options: ReadOptions) -> Iterator[tuple[Sequence[bytes], list[int]]]:
    for magic, fault in _NOT_READ.items():
        if opened.head.startswith(magic):
            raise StreamError(fault)
    if opened.head.startswith(b"PAR1"):
        from stream.events.files.parquet import read_parquet

        return read_parquet(opened.content, options.mapping)

    encoding = options.encoding or json.detect_encoding(opened.head)
    head = opened.head.decode(encoding, errors="replace").removeprefix("\ufeff")
    blocks = iter(partial(opened.content.read, _CHUNK_BYTES), b"")
    texts = codecs.iterdecode(blocks, encoding, errors="surrogateescape")
    if holds_documents(head):
        return split_documents(texts, _MAX_PAGE_BYTES)
    if head.strip() and not _JSON_LINE.search(head):
        if _SERVER_SENT.search(head):
            raise StreamError(
                "it holds server-sent events. Pipe their data in from sed -n 's/^data: {/{/p'"
            )
        return read_delimited(opened.content, encoding, options.mapping)
    if "\r" in head and "\n" not in head:
        texts = (text.replace("\r", "\n") for text in texts)
    elif encoding == "utf-8":
        return split_lines(blocks, _MAX_PAGE_BYTES)
    return split_lines((text.encode(errors="surrogateescape") for text in texts), _MAX_PAGE_BYTES)


def _decode(records: Sequence[bytes], options: ReadOptions) -> Batch:
    if not isinstance(records, Rows):
        return decode(records, time.time(), options)
    parsed = []
    if not options.mapping:
        parsed = [
            plain_events(records.table, np.arange(len(records)), options.times, verbatim=False)
        ]
    return decode_rest(records, parsed, time.time(), options, refused=records.refused)


def _with_order(options: ReadOptions, batch: Batch, lines: list[int]) -> ReadOptions:
    """One date such as 31/01/2025 shows the order of day and month for the whole file."""
    if order := order_of(batch.undecided_dates.values()):
        return replace(options, times=order)
    row, date = min(batch.undecided_dates.items())
    raise StreamError(
        f'line {lines[row]}: time "{date}": the dates do not show whether the day or the month '
        "comes first. Pass --day-first or --month-first, or write dates as 2025-01-31"
    )


@contextmanager
def open_file(path: Path) -> Iterator[Opened]:
    """Goes by the content, since a pipe has no name and a browser may unpack a .gz file."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        head, content = _peek(file)
        for magic, compression in _COMPRESSIONS.items():
            if head.startswith(magic):
                # Arrow closes the stream that it is given once it is done with it.
                source = io.BufferedReader(_Rewound(b"", content))
                head, content = _peek(pa.CompressedInputStream(source, compression))
                break
        yield Opened(head, content, file)


def _peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    head = stream.read(_HEAD_BYTES)
    if stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return head, stream
    return head, io.BufferedReader(_Rewound(head, stream), _HEAD_BYTES)


class _Rewound(io.RawIOBase):
    """A stream that cannot seek, with what was read from it put back."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
