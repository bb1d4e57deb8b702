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
from stream.events.files.tables import Rows, as_events, find_columns, no_columns
from stream.events.limits import MAX_RECORD_BYTES
from stream.events.mapping import FieldMapping

_DELIMITERS = ",;\t|"
_LINES_TO_HEADER = 50
_CHUNK_ROWS = 30_000
_CHUNK_CHARACTERS = 16 << 20
_SPACE = "\0 \t\r\n\xa0\ufeff"
# How databases, R, pandas and Excel write an empty cell. Some could be a user's or concept's name.
_EMPTY = ["", "NULL", "\\N", "N/A", "#N/A"]
_EMPTY_IF_OPTIONAL = [*_EMPTY, "null", "NA", "n/a", "NaN", "nan", "None", "-"]
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d+$"


def read_delimited(
    content: BinaryIO, encoding: str, mapping: FieldMapping | None
) -> Iterator[tuple[Rows, list[int]]]:
    """Chunks of rows, with the line on which each starts. Lines above the header are a title."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    source = _Source(content, encoding)
    lines = iter(source)
    head = list(islice(lines, _LINES_TO_HEADER))
    above, delimiter, header, columns = _find_header(head, mapping)
    width, last, more = len(header), above, True
    body: Iterable[str] = chain(head[above:], lines)
    if delimiter == "\t":
        body = _with_bare_quotes_escaped(body, width)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while more:
        rows: list[list[str]] = []
        numbers, refused = [], {}
        full = source.characters + _CHUNK_CHARACTERS
        while len(rows) < _CHUNK_ROWS and source.characters < full:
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
                if "".join(row[width:]).strip():
                    fault = (
                        f"{len(row)} cells, but the header has {width}. "
                        f"Put quotes around a cell that holds {delimiter!r}"
                    )
                row = row[:width] + [""] * (width - len(row))
            if fault:
                refused[len(rows)] = fault
            elif row == header or not (row[0].strip() or "".join(row).strip()):
                continue
            rows.append(row)
            numbers.append(first)
        if rows:
            yield _rows(rows, columns, refused, mapping), numbers


class _Source:
    """A file's lines, each checked to be text and within the limit."""

    def __init__(self, content: BinaryIO, encoding: str) -> None:
        self._text = io.TextIOWrapper(content, encoding, "surrogateescape", newline="")
        self.characters = 0

    def __iter__(self) -> Iterator[str]:
        number = 0
        while line := self._text.readline(MAX_RECORD_BYTES + 1):
            number += 1
            self.characters += len(line)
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


def _with_bare_quotes_escaped(lines: Iterable[str], width: int) -> Iterator[str]:
    """Many programs write TSV with no quoting. A quote is then text, and must swallow no rows."""
    in_cell = False
    for line, following in pairwise(chain(lines, ["\t" * width])):
        if in_cell:
            in_cell = line.count('"') % 2 == 0
        elif '"' in line:
            rows = csv.reader([line, ""], delimiter="\t", skipinitialspace=True, strict=True)
            try:
                next(rows)
            except csv.Error:
                # The rest of a quoted cell does not look like a whole row.
                in_cell = rows.line_num > 1 and following.count("\t") < width - 1
                if not in_cell:
                    cells = line.rstrip("\r\n").replace('"', '""').split("\t")
                    yield "\t".join(f'"{cell}"' for cell in cells)
                    continue
        yield line


def _find_header(
    head: list[str], mapping: FieldMapping | None
) -> tuple[int, str, list[str], dict[str, int]]:
    """The first line with the right names: its number, its delimiter, its cells and their use."""
    widest: list[str] = []
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if columns := find_columns(cells, mapping):
                return number, delimiter, cells, columns
            widest = max(widest, list(filter(None, cells)), key=len)
    raise no_columns(widest, mapping)


def _rows(
    rows: list[list[str]],
    columns: dict[str, int],
    refused: dict[int, str],
    mapping: FieldMapping | None,
) -> Rows:
    identifiers = (mapping.user, mapping.id, mapping.item) if mapping else ("user", "id", "item")
    optional = (*identifiers[1:], "weight", "control")
    table = {}
    for name, place in columns.items():
        cells = pc.utf8_trim(pa.array([row[place] for row in rows], pa.string()), _SPACE)
        empty = pc.is_in(cells, pa.array(_EMPTY_IF_OPTIONAL if name in optional else _EMPTY))
        table[name] = pc.if_else(empty, None, cells)
        if name in identifiers:
            for row in np.flatnonzero(pc.match_substring_regex(cells, _ROUNDED)).tolist():
                refused.setdefault(
                    row, f"{name}: a spreadsheet has rounded this number. Export the column as text"
                )
    batch = pa.record_batch(table)
    return Rows(batch if mapping else as_events(batch), refused)
