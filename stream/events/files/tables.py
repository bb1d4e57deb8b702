"""A table's columns as the fields of events, whichever kind of file it is from."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from stream.errors import StreamError
from stream.events.mapping import FieldMapping
from stream.events.normalise import gather
from stream.events.times import EARLIEST_UNIX_TIME
from stream.events.values import listed, name_of

# Columns that are not in a file, but in the names of its folders.
type Partition = Mapping[str, str | None]

CHUNK_ROWS = 30_000
CHUNK_BYTES = 16 << 20

_SINGLE = ("user", "time", "id", "item", "weight", "text", "title", "handle", "control")
_CONCEPTS = re.compile(r"concepts?\d*")
_BETWEEN_CONCEPTS = re.compile(r"\s+(?=#\w|[A-Za-z]+:[^\s/])")
# Not 1.000, which may be a thousand. Java writes ten million and over as 1.0E7.
_FLOAT = r"^-?((0|[1-9]\d{0,40})(,0|\.0|\.00|\.0{4,40})|\d\.\d{1,17}E([7-9]|1[0-5]))$"
_THOUSANDS = re.compile(r"\d+[.,]\d{3}")


@dataclass(frozen=True, eq=False)
class Rows(Sequence[bytes]):
    """Rows of a table. Each is a record too, as a JSON object, for those that need to be one."""

    table: pa.RecordBatch
    refused: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        # The cells of a refused row may be in the wrong columns, and must not pass for a record.
        cells = {} if row in self.refused else self._objects[row]
        filled = {name: cell for name, cell in cells.items() if cell is not None}
        return to_json(filled, bytes_mode="hex", fallback=str)

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        return list(self.table.to_pylist(maps_as_pydicts="lossy"))


def find_columns(header: Sequence[str], mapping: FieldMapping | None) -> dict[str, int] | None:
    """The place of each column that is used, by the name it goes by. None if this is no header."""
    names = [_folded(name) for name in header]
    if mapping:
        # A path is a column's name, or leads into a Parquet column that is a struct or a list.
        wanted = [p if _folded(p) in names else p.partition(".")[0] for p in mapping.paths]
        if any(_folded(name) not in names for name in wanted):
            return None
    else:
        wanted = [name for name in names if name in _SINGLE or _CONCEPTS.fullmatch(name)]
        content = {*wanted} - {*_SINGLE} or {*wanted} & {"text", "item", "control"}
        if not content or not {*wanted} >= {"user", "time"}:
            return None
    for name in wanted:
        if names.count(_folded(name)) > 1:
            raise StreamError(f"two columns are named {name}. Rename or remove one")
    return {name: names.index(_folded(name)) for name in wanted}


def with_partition(header: Sequence[str], partition: Partition) -> list[str]:
    """The header, and after it the columns that only the folders have."""
    names = {_folded(name) for name in header}
    return [*header, *(key for key in partition if _folded(key) not in names)]


def no_columns(
    header: Sequence[str], mapping: FieldMapping | None, *, named: bool = False
) -> StreamError:
    found = ", ".join(repr(name[:30]) for name in header[:12])
    if mapping:
        needs = f"[input] needs the columns {', '.join(dict.fromkeys(mapping.paths))}"
        advice = "If the table has no header, name its columns with --columns"
    else:
        needs = "a table needs the columns user, time and concept (or concepts, item or text)"
        advice = (
            "Name them in order, as in --columns user,item,rating,time, or map them in an [input] "
            "table of the settings"
        )
    if named:
        return StreamError(f"{needs}, but --columns has {found}")
    return StreamError(f"{needs}, but the header has {found}. {advice}")


def rows_of(
    table: pa.RecordBatch, lines: list[int], refused: dict[int, str], mapping: FieldMapping | None
) -> tuple[Rows, list[int]]:
    """From the columns that `find_columns` gave, rows to decode and the line of each."""
    return Rows(table if mapping else _as_events(table), refused), lines


def _as_events(table: pa.RecordBatch) -> pa.RecordBatch:
    """The columns as those of our own records."""
    columns = {name: table[name] for name in table.schema.names if name in _SINGLE}
    time = columns["time"]
    is_number = pa.types.is_integer(time.type) or pa.types.is_floating(time.type)
    if is_number and (pc.min(time).as_py() or 0) < EARLIEST_UNIX_TIME:
        # As text, a count of days or a serial number is refused, and not taken for 1970.
        columns["time"] = time.cast(pa.string())
    if "weight" in columns:
        columns["weight"] = _for_each(columns["weight"], _weight, pa.float64())
    parts = []
    for name in filter(_CONCEPTS.fullmatch, table.schema.names):
        cells = table[name]
        if not pa.types.is_nested(cells.type):
            cells = cells.cast(pa.string())
            if not name.endswith("s"):
                parts.append((cells, np.arange(len(table))))
                continue
            cells = _for_each(cells, _split, pa.list_(pa.string()))
        cells = cells.cast(pa.list_(pa.string()))
        parts.append((cells.flatten(), pc.list_parent_indices(cells)))
    if parts:
        # Null where there are none, so that a text can give them.
        concepts = gather(parts, len(table))
        none = pc.equal(pc.list_value_length(concepts), 0)
        columns["concepts"] = pa.ListArray.from_arrays(concepts.offsets, concepts.values, mask=none)
    return pa.record_batch(columns)


def whole_numbers(cells: pa.Array) -> pa.Array:
    """7.0 as 7, since pandas and Spark write ids as floats as soon as one is missing."""
    floats = pc.fill_null(pc.match_substring_regex(cells, _FLOAT), False)
    if not floats.true_count:
        return cells
    whole = _for_each(cells.filter(floats), _whole, pa.string())
    return pc.replace_with_mask(cells, floats, whole)


def _whole(cell: str) -> str:
    number = Decimal(cell.replace(",", "."))
    return str(int(number)) if number == int(number) else cell


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _for_each(cells: pa.Array, convert: Callable[[str], object], kind: pa.DataType) -> pa.Array:
    distinct = cells.cast(pa.string()).dictionary_encode()
    converted = [convert(cell) for cell in distinct.dictionary.to_numpy(False)]
    return pa.array(converted, kind).take(distinct.indices)


def _weight(cell: str) -> float:
    """NaN, which is past the limits, for what is no number or could be one or a thousand."""
    try:
        return np.nan if _THOUSANDS.fullmatch(cell) else float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _split(cell: str) -> list[str]:
    """A list as JSON, Python, NumPy or PostgreSQL write it, or as people do."""
    if (names := listed(cell)) is not None:
        return [name_of(name) or str(name) for name in names if name not in (None, "")]
    for separator in "\n|;,":
        if separator in cell:
            return cell.split(separator)
    return _BETWEEN_CONCEPTS.split(cell)
