"""Where a text table starts, what separates its cells, and which of them are used."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from stream.errors import StreamError
from stream.events.files.tables import Partition, find_columns, no_columns, with_partition
from stream.events.options import ReadOptions

_SEPARATORS = (",", ";", "\t", "|", "::", "\x01")  # MovieLens and Hive use the last two
# The csv module splits at one character, so this noncharacter stands in for a longer separator.
_STAND_IN = "\ufdd0"


@dataclass(frozen=True)
class Layout:
    above: int  # lines before the first row
    separator: str
    header: list[str]
    columns: dict[str, int]  # as `find_columns` gives them; those past the header are folders
    partition: Partition
    named: bool  # by --columns

    @property
    def delimiter(self) -> str:
        return _delimiter(self.separator)

    def with_one_character(self, lines: Iterable[str]) -> Iterable[str]:
        """The lines with `delimiter` between their cells."""
        if len(self.separator) == 1:
            return lines
        return (line.replace(self.separator, _STAND_IN) for line in lines)

    def misfit(self, row: list[str]) -> str | None:
        """What is wrong with a row of another length than the header. Empty cells may be cut."""
        width = len(self.header)
        if not "".join(row[width:]).strip():
            return None
        advice = f"quotes around a cell that holds {self.separator!r}"
        if self.named:
            return f"{len(row)} cells, but --columns names {width}. Name them all, or put {advice}"
        return f"{len(row)} cells, but the header has {width}. Put {advice}"

    def cells(self, rows: list[list[str]], name: str) -> pa.Array:
        if (place := self.columns[name]) >= len(self.header):
            value = self.partition[with_partition(self.header, self.partition)[place]]
            return pa.repeat(value or "", len(rows))
        cells = pa.array([row[place] for row in rows], pa.string())
        if len(self.separator) == 1:
            return cells
        return pc.replace_substring(cells, _STAND_IN, self.separator)


def find_layout(head: list[str], options: ReadOptions, partition: Partition) -> Layout:
    """From a table's first lines. Its header is the first of them with the right names."""
    if options.columns:
        return _named(head, options, partition)
    widest: list[str] = []
    for number, line in enumerate(head, 1):
        for separator in [options.separator] if options.separator else _SEPARATORS:
            cells = _cells(line, separator)
            if columns := find_columns(with_partition(cells, partition), options.wanted):
                return Layout(number, separator, cells, columns, partition, named=False)
            widest = max(widest, list(filter(None, cells)), key=len)
    if len(widest) == 1:
        raise StreamError(
            f"it starts with {widest[0][:40]!r}, and is neither JSON nor a table with a header. "
            "If it is a table, say what is between its cells with --separator"
        )
    raise no_columns(widest, options.wanted)


def _named(head: list[str], options: ReadOptions, partition: Partition) -> Layout:
    header = list(options.columns)
    if not (columns := find_columns(with_partition(header, partition), options.wanted)):
        raise no_columns(header, options.wanted, named=True)
    # The time may be in a folder's name, and a row then has no digit to know it by.
    above = 0 if max(columns.values()) >= len(header) else _before_rows(head)
    rows = [line for line in head[above:] if line.strip()]
    separator = options.separator or _separator_for(rows, len(header))
    return Layout(above, separator, header, columns, partition, named=True)


def _before_rows(head: Sequence[str]) -> int:
    """A time has digits, so what comes before any is a title, or a header to be replaced."""
    # An odd quote opens a cell of several lines.
    rows = (n for n, line in enumerate(head) if re.search(r"\d", line) or line.count('"') % 2)
    return next(rows, 0)


def _separator_for(head: Sequence[str], width: int) -> str:
    """The one that gives the most lines `width` cells, or else the most cells."""

    def fit(separator: str) -> tuple[int, int]:
        widths = [len(_cells(line, separator)) for line in head]
        return widths.count(width), sum(widths)

    best = max(_SEPARATORS, key=fit)
    if fit(best)[1] > len(head) or not head:
        return best
    # Times and titles hold spaces, so a space serves only where nothing else separates.
    if 2 * fit(" ")[0] > len(head):
        return " "
    raise StreamError(
        f"nothing usual separates its lines into the {width} cells that --columns names. "
        "Say what does with --separator"
    )


def _delimiter(separator: str) -> str:
    return separator if len(separator) == 1 else _STAND_IN


def _cells(line: str, separator: str) -> list[str]:
    delimiter = _delimiter(separator)
    line = line.replace(separator, delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
