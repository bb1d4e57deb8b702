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
from stream.events.decode import decode, decode_mapped, decode_rest
from stream.events.files.chunk import Chunk
from stream.events.files.delimited import read_delimited
from stream.events.files.json_documents import holds_documents, split_documents
from stream.events.files.parts import STANDARD_INPUT, partition_of
from stream.events.files.tables import CHUNK_ROWS, Rows
from stream.events.lines import split_lines
from stream.events.options import ReadOptions
from stream.events.times import Spelling, order_of

type Runs = Iterator[tuple[Sequence[bytes], list[int]]]

_CHUNK_BYTES = 4 << 20
_MOST_RECORDS = _CHUNK_BYTES // 32  # no event is shorter
# twarc saves a page of 500 tweets, which is over the limit on a record, as one line.
_MAX_PAGE_BYTES = 16 << 20
# JSON inside a table's cell has its quotes doubled.
_JSON_LINE = re.compile(r'\A\s*\{|^\s*\{\s*"(?!")', re.MULTILINE)
_SERVER_SENT = re.compile(r"^event: \S+\s+data: ", re.MULTILINE)
FORMATS = "JSON Lines, JSON, CSV, TSV or Parquet"
_NOT_READ = {
    rb"PK\x03\x04": "it is a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "it is a workbook. Save the sheet as CSV",
    rb"\xfd7zXZ": "it is compressed with xz. Pipe it in from xzcat",
    rb"\x04\x22\x4d\x18": "it is compressed with LZ4. Pipe it in from lz4cat",
    rb"(?s).{257}ustar(?:\x00|  \x00)": "it is a tar archive. Unpack it, and give the folder",
} | {
    start: f"it is {kind}, which is no format that can be read. Give {FORMATS}"
    for start, kind in {
        rb"Obj\x01": "an Avro file",
        rb"ORC[\x00-\x1f]": "an ORC file",
        rb"ARROW1\x00": "an Arrow or Feather file",
        rb"SQLite format 3\x00": "an SQLite database",
        rb"%PDF-": "a PDF document",
        rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html)": "HTML or XML",
        rb"(?:\xef\xbb\xbf)?window\.YTD\.": "a script from an X account's archive",
    }.items()
}

_HEAD_BYTES = 1 << 16
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {
    b"BZh%d" % level + block: "bz2" for level in range(1, 10) for block in (b"1AY&SY", b"\x17rE8P")
}


@dataclass(frozen=True)
class Opened:
    path: Path
    head: bytes
    content: BinaryIO  # uncompressed and from its start; seekable only if it is `file`
    file: BinaryIO


def read_file(
    path: Path,
    advance: Callable[[int], None] = lambda done: None,
    options: ReadOptions | None = None,
    usual_order: Callable[[], Spelling | None] = lambda: None,
) -> Iterator[Chunk]:
    """Read JSON Lines, JSON, CSV, TSV or Parquet. `advance` is told how many bytes have been read.

    Bad rows are in each chunk's rejections. Raises StreamError where the file as a whole is
    broken or could be read in two ways. `usual_order` is asked if no date shows its own.
    """
    options = replace(options or ReadOptions(), max_page_bytes=_MAX_PAGE_BYTES)
    with naming(str(path)), open_file(path) as opened:
        for chunk in decode_runs(str(path), split_file(opened, options), options, usual_order):
            yield chunk
            if not opened.file.closed and opened.file.seekable():
                advance(opened.file.tell())


def shown_order(path: Path, options: ReadOptions) -> Spelling | None:
    """The order of day and month that a file's first chunk proves."""
    with naming(str(path)), open_file(path) as opened:
        records = next((records for records, lines in split_file(opened, options) if lines), ())
        return order_of(_decode(records, options).undecided_dates.values())


def decode_runs(
    source: str,
    runs: Runs,
    options: ReadOptions,
    usual_order: Callable[[], Spelling | None] = lambda: None,
) -> Iterator[Chunk]:
    before = 0
    for records, lines in _bounded(runs):
        batch = _decode(records, options)
        if dates := batch.undecided_dates:
            # One date such as 31/01/2025 shows the order of day and month for the whole file.
            if not (order := order_of(dates.values()) or usual_order()):
                raise undecided(lines[min(dates)], dates[min(dates)])
            options = replace(options, times=order)
            batch = _decode(records, options)
        if lines:
            yield Chunk(records, lines, batch, options, before, source)
            before += len(lines)


def _bounded(runs: Runs) -> Runs:
    """A block of very short lines is a million records, and each bad one costs a kilobyte."""
    for records, lines in runs:
        if len(lines) <= _MOST_RECORDS:
            yield records, lines
            continue
        for start in range(0, len(lines), CHUNK_ROWS):
            yield records[start : start + CHUNK_ROWS], lines[start : start + CHUNK_ROWS]


class FileError(StreamError):
    """It names its file already, which may be another than the one being read."""


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Makes whatever goes wrong with a file a StreamError that starts with its name."""
    try:
        yield
    except FileError:
        raise
    except StreamError as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise FileError(f"{source}{joint}{error}.") from None
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise FileError(f"{source} cannot be read: {cause}.") from error


def split_file(opened: Opened, options: ReadOptions) -> Runs:
    """The file's records as they are written, in runs, each record with its line."""
    for start, fault in _NOT_READ.items():
        if re.match(start, opened.head):
            raise StreamError(fault)
    partition = partition_of(opened.path)
    if opened.head.startswith(b"PAR1"):
        from stream.events.files.parquet import read_parquet

        return read_parquet(opened.content, options, partition)

    encoding = options.encoding or json.detect_encoding(opened.head)
    head = opened.head.decode(encoding, errors="replace").removeprefix("\ufeff")
    blocks = iter(partial(opened.content.read, _CHUNK_BYTES), b"")
    texts = codecs.iterdecode(blocks, encoding, errors="surrogateescape")
    if holds_documents(head):
        return split_documents(texts, _MAX_PAGE_BYTES)
    if head.strip() and not _JSON_LINE.search(head):
        if _is_binary(head):
            raise StreamError(f"it is not text, and in no format that can be read. Give {FORMATS}")
        if _SERVER_SENT.search(head):
            raise StreamError(
                "it holds server-sent events. Pipe their data in from sed -n 's/^data: {/{/p'"
            )
        return read_delimited(opened.content, encoding, options, partition)
    if "\r" in head and "\n" not in head:
        texts = (text.replace("\r", "\n") for text in texts)
    elif encoding == "utf-8":
        return split_lines(blocks, _MAX_PAGE_BYTES)
    return split_lines((text.encode(errors="surrogateescape") for text in texts), _MAX_PAGE_BYTES)


def _is_binary(head: str) -> bool:
    """A tenth of random bytes are control codes. Hive separates cells with the first three."""
    return 25 * len(re.findall(r"[\x04-\x08\x0e-\x1a]", head)) > len(head)


def _decode(records: Sequence[bytes], options: ReadOptions) -> Batch:
    if not isinstance(records, Rows):
        return decode(records, time.time(), options)
    if options.mapping:
        return decode_mapped(records, time.time(), options, None, records.parsed, records.refused)
    parsed = plain_events(records.table, np.arange(len(records)), options.times, verbatim=False)
    return decode_rest(records, [parsed], time.time(), options, refused=records.refused)


def undecided(line: int, date: str) -> StreamError:
    return StreamError(
        f'line {line}: time "{date}": the dates do not show whether the day or the month '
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
        yield Opened(path, head, content, file)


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
