"""CSV and TSV, as databases export them and as spreadsheets save them."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.errors import StreamError
from stream.events.files.cells import whole_numbers
from stream.events.files.layout import Layout, find_layout
from stream.events.files.tables import (
    CHUNK_BYTES,
    CHUNK_ROWS,
    Partition,
    Rows,
    identifiers,
    rows_of,
)
from stream.events.limits import MAX_RECORD_BYTES
from stream.events.options import ReadOptions, Wanted
from stream.events.values import PLACEHOLDERS

_LINES_TO_HEADER = 50
_SPACE = "\0 \t\r\n\xa0\ufeff"
# How databases, R, pandas and Excel write an empty cell. Some could be a user's or concept's name.
_EMPTY = ["", "NULL", "\\N", "N/A", "#N/A"]
_EMPTY_IF_OPTIONAL = ["", *PLACEHOLDERS]
# A whole float of 17 digits or more has been rounded too.
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d+$|^\d{17,}\.0$|^\d\.\d+E(1[6-9]|2\d)$"


def read_delimited(
    content: BinaryIO, encoding: str, options: ReadOptions, partition: Partition
) -> Iterator[tuple[Rows, list[int]]]:
    """Chunks of rows, with the line on which each starts. Lines above the header are a title."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    source = _Source(content, encoding)
    lines = iter(source)
    head = list(islice(lines, _LINES_TO_HEADER))
    layout = find_layout(head, options, partition)
    header, above, delimiter = layout.header, layout.above, layout.delimiter
    width, last, more = len(header), above, True
    used = max(place for place in (0, *layout.columns.values()) if place < width) + 1
    body = layout.with_one_character(chain(head[above:], lines))
    if delimiter not in ",;| ":
        body = _with_bare_quotes_escaped(body, delimiter, width)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while more:
        rows: list[list[str]] = []
        numbers, refused = [], {}
        source.start_chunk()
        while len(rows) < min(CHUNK_ROWS, CHUNK_BYTES // used) and not source.full:
            fault, first = None, last + 1
            try:
                row = next(reader)
            except StopIteration:
                more = False
                break
            except csv.Error:
                if above + reader.line_num > first:
                    raise StreamError(
                        f"line {first}: a cell opens a quote that is not closed. Close or remove it"
                    ) from None
                fault, row = "a quote inside a quoted cell should be doubled", []
            last = above + reader.line_num
            if len(row) != width:
                fault = fault or layout.misfit(row)
                row = row[:width] + [""] * (used - len(row))
            if fault:
                refused[len(rows)] = fault
            elif row == header or not (row[0].strip() or "".join(row).strip()):
                continue
            rows.append(row)
            numbers.append(first)
        if rows:
            table = _table(rows, layout, refused, options.wanted)
            yield from rows_of(table, numbers, refused, options.wanted)


class _Source:
    """A file's lines, each checked to be text and within the limit."""

    def __init__(self, content: BinaryIO, encoding: str) -> None:
        self._text = io.TextIOWrapper(content, encoding, "surrogateescape", newline="")
        self._characters = 0

    def start_chunk(self) -> None:
        self._characters = 0

    @property
    def full(self) -> bool:
        return self._characters >= CHUNK_BYTES

    def __iter__(self) -> Iterator[str]:
        number = 0
        while line := self._text.readline(MAX_RECORD_BYTES + 1):
            number += 1
            self._characters += len(line)
            if self._characters > 4 * CHUNK_BYTES:
                raise StreamError(f"line {number}: the row has no end. Look for an open quote")
            if len(line) > MAX_RECORD_BYTES:
                raise StreamError(
                    f"line {number}: over {MAX_RECORD_BYTES:,} characters. Shorten it"
                )
            try:
                line.encode()
            except UnicodeEncodeError:
                raise StreamError(
                    f"line {number}: not {self._text.encoding.removesuffix('-sig').upper()} text. "
                    "Save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
                ) from None
            yield line


def _with_bare_quotes_escaped(lines: Iterable[str], delimiter: str, width: int) -> Iterator[str]:
    """Many programs write TSV with no quoting. A quote is then text, and must swallow no rows."""
    in_cell = False
    for line, following in pairwise(chain(lines, [delimiter * width])):
        if in_cell:
            in_cell = line.count('"') % 2 == 0
        elif '"' in line:
            rows = csv.reader([line, ""], delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                next(rows)
            except csv.Error:
                # The rest of a quoted cell does not look like a whole row.
                in_cell = rows.line_num > 1 and following.count(delimiter) < width - 1
                if not in_cell:
                    cells = line.rstrip("\r\n").replace('"', '""').split(delimiter)
                    yield delimiter.join(f'"{cell}"' for cell in cells)
                    continue
        yield line


def _table(
    rows: list[list[str]], layout: Layout, refused: dict[int, str], wanted: Wanted | None
) -> pa.RecordBatch:
    """The cells that are used, cleaned. Rows with a rounded id are added to `refused`."""
    optional = wanted.nullable if wanted else ["id", "item", "items", "weight", "control"]
    table = {}
    for name in layout.columns:
        cells = pc.utf8_trim(layout.cells(rows, name), _SPACE)
        empty = pc.is_in(cells, pa.array(_EMPTY_IF_OPTIONAL if name in optional else _EMPTY))
        table[name] = pc.if_else(empty, None, cells)
        if name in identifiers(wanted):
            table[name] = whole_numbers(table[name])
            cells = pc.fill_null(cells, "")
            for row in np.flatnonzero(pc.match_substring_regex(cells, _ROUNDED)).tolist():
                refused.setdefault(
                    row, f"{name}: a spreadsheet has rounded this number. Export the column as text"
                )
    return pa.record_batch(table)
