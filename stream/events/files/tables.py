"""A table's columns as the fields of events, whichever kind of file it is from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from stream.errors import StreamError
from stream.events.files.cells import as_items, as_lists, as_weights, holds_lists, one_item_a_row
from stream.events.normalise import gather
from stream.events.options import Wanted

# Columns that are not in a file, but in the names of its folders.
type Partition = Mapping[str, str | None]

CHUNK_ROWS = 30_000
CHUNK_BYTES = 16 << 20

_SINGLE = ("user", "time", "id", "item", "items", "weight", "text", "title", "handle", "control")
_AS_IN_JSON = pa.string(), pa.int32(), pa.int64(), pa.bool_(), pa.list_(pa.string())
_CONCEPTS = re.compile(r"concepts?\d*")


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
        # Asking for maps as dicts makes every table ten times slower to convert.
        maps = "lossy" if any("map<" in str(kind) for kind in self.table.schema.types) else None
        return list(self.table.to_pylist(maps_as_pydicts=maps))

    @property
    def parsed(self) -> list[dict[str, Any]] | None:
        """The records as parsing would give them, if the columns' types leave no doubt of that."""
        return (
            self._objects if all(kind in _AS_IN_JSON for kind in self.table.schema.types) else None
        )


def find_columns(header: Sequence[str], wanted: Wanted | None) -> dict[str, int] | None:
    """The place of each column that is used, by the name it goes by. None if this is no header."""
    names = [_folded(name) for name in header]
    if wanted:
        # A path is a column's name, or leads into a Parquet column that is a struct or a list.
        used = [p if _folded(p) in names else p.partition(".")[0] for p in wanted.needed]
        if any(_folded(name) not in names for name in used):
            return None
        used += [name for name in wanted.optional if name in names]
    else:
        used = [name for name in names if name in _SINGLE or _CONCEPTS.fullmatch(name)]
        if "item" in used:  # Beside it, `items` is likely a count.
            used = [name for name in used if name != "items"]
        content = {*used} - {*_SINGLE} or {*used} & {"text", "item", "items", "control"}
        if not content or not {*used} >= {"user", "time"}:
            return None
    for name in used:
        if names.count(_folded(name)) > 1:
            raise StreamError(f"two columns are named {name}. Rename or remove one")
    return {name: names.index(_folded(name)) for name in used}


def with_partition(header: Sequence[str], partition: Partition) -> list[str]:
    """The header, and after it the columns that only the folders have."""
    names = {_folded(name) for name in header}
    return [*header, *(key for key in partition if _folded(key) not in names)]


def no_columns(header: Sequence[str], wanted: Wanted | None, *, named: bool = False) -> StreamError:
    found = ", ".join(repr(name[:30]) for name in header[:12])
    if wanted:
        needs, advice = wanted.requirement, wanted.advice
    else:
        needs = "a table needs the columns user, time and concept (or concepts, item or text)"
        advice = (
            "Name them in order, as in --columns user,item,rating,time, or map them in an [input] "
            "table of the settings"
        )
    if named:
        return StreamError(f"{needs}, but --columns has {found}")
    return StreamError(f"{needs}, but the header has {found}. {advice}")


def identifiers(wanted: Wanted | None) -> Sequence[str]:
    """The columns whose values must be exact."""
    return wanted.identifiers if wanted else ["user", "id", "item", "items"]


def rows_of(
    table: pa.RecordBatch, lines: list[int], refused: dict[int, str], wanted: Wanted | None
) -> Iterator[tuple[Rows, list[int]]]:
    """From the columns that `find_columns` gave, rows to decode and the line of each."""
    if wanted:
        yield Rows(table, refused), lines
        return
    events = _as_events(table)
    if "item" not in events.schema.names or not holds_lists(events["item"]):
        yield Rows(events, refused), lines
        return
    for part, origin in one_item_a_row(events, refused, CHUNK_ROWS):
        rows = origin.tolist()
        faults = {at: refused[row] for at, row in enumerate(rows) if row in refused}
        yield Rows(part, faults), [lines[row] for row in rows]


def _as_events(table: pa.RecordBatch) -> pa.RecordBatch:
    """The columns as those of our own records."""
    columns = {name: table[name] for name in table.schema.names if name in _SINGLE}
    if "weight" in columns:
        columns["weight"] = as_weights(columns["weight"])
    if "items" in columns:
        columns["item"] = as_items(columns.pop("items"))
    parts = []
    for name in filter(_CONCEPTS.fullmatch, table.schema.names):
        cells = as_lists(table[name], split=name.endswith("s"))
        parts.append((cells.flatten(), pc.list_parent_indices(cells)))
    if parts:
        # Null where there are none, so that a text can give them.
        concepts = gather(parts, len(table))
        none = pc.equal(pc.list_value_length(concepts), 0)
        columns["concepts"] = pa.ListArray.from_arrays(concepts.offsets, concepts.values, mask=none)
    return pa.record_batch(columns)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
