"""What a table's cells mean: ids written as floats, lists written as text, several items."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import pairwise

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.limits import MAX_CONCEPTS, MAX_NAME_LENGTH
from stream.events.links import canonical_item
from stream.events.mapping import numbered_id
from stream.events.values import LIST_STARTS, listed, name_of

_BETWEEN_CONCEPTS = re.compile(r"\s+(?=#\w|[A-Za-z]+:[^\s/])")
_BETWEEN_LINKS = re.compile(r"[|;,]?\s+|[|;,](?=https?://)")
# Not 1.000, which may be a thousand. Java writes ten million and over as 1.0E7.
_FLOAT = r"^-?((0|[1-9]\d{0,40})(,0|\.0|\.00|\.0{4,40})|\d\.\d{1,17}E([7-9]|1[0-5]))$"
_THOUSANDS = re.compile(r"\d+[.,]\d{3}")
_TEXTS = pa.list_(pa.string())


def whole_numbers(cells: pa.Array) -> pa.Array:
    """7.0 as 7, since pandas and Spark write ids as floats as soon as one is missing."""
    floats = pc.fill_null(pc.match_substring_regex(cells, _FLOAT), False)
    if not floats.true_count:
        return cells
    whole = _for_each(cells.filter(floats), _whole, pa.string())
    return pc.replace_with_mask(cells, floats, whole)


def as_weights(cells: pa.Array) -> pa.Array:
    return _for_each(cells, _weight, pa.float64())


def as_lists(cells: pa.Array, *, split: bool = False) -> pa.ListArray:
    """Each cell as a list of texts. With `split`, commas and the like make a list too."""
    if pa.types.is_nested(cells.type):
        return cells.cast(_TEXTS)
    if split or holds_lists(cells):
        return _for_each(cells, _split if split else _list, _TEXTS)
    one_each = np.arange(len(cells) + 1, dtype=np.int32)
    return pa.ListArray.from_arrays(one_each, cells.cast(pa.string()))


def as_items(cells: pa.Array) -> pa.ListArray:
    """The cells of an `items` column, each as a list."""
    if pa.types.is_nested(cells.type):
        return as_lists(cells)
    return _for_each(cells, _items, _TEXTS)


def holds_lists(cells: pa.Array) -> bool:
    if cells.type == pa.string():
        return any(pc.starts_with(cells, start).true_count for start in LIST_STARTS)
    return bool(pa.types.is_list(cells.type))


def one_item_a_row(
    events: pa.RecordBatch, refused: dict[int, str], most: int
) -> Iterator[tuple[pa.RecordBatch, npt.NDArray[np.intp]]]:
    """A row for each item of a row, about `most` at a time, with the row that each came from.

    As in a mapped record, what a row says besides its items counts once, with the first of them.
    A row with too many is added to `refused`.
    """
    absent = pa.nulls(len(events), pa.string())
    ids, titles = (events[n] if n in events.schema.names else absent for n in ("id", "title"))
    lists = as_lists(events["item"])
    counts = np.maximum(pc.fill_null(pc.list_value_length(lists), 0).to_numpy(), 1)
    for row in np.flatnonzero(counts > MAX_CONCEPTS).tolist():
        refused.setdefault(row, f"item: over {MAX_CONCEPTS:,} items")
    starts = (np.flatnonzero(np.diff(np.cumsum(counts) // most)) + 1).tolist()
    for start, end in pairwise([0, *starts, len(events)]):
        found: list[tuple[int, int, str | None, str | None, str | None]] = []
        columns = (column[start:end].to_pylist() for column in (lists, titles, ids))
        for row, (items, title, row_id) in enumerate(zip(*columns, strict=True), start):
            for number, (item, its_title) in enumerate(_titled(items, title, row in refused), 1):
                its_id = name_of(row_id) if number == 1 else numbered_id(row_id, number)
                found.append((row, number, item, its_title, its_id))
        rows, numbers, *texts = zip(*found, strict=True)
        origin, is_first = np.array(rows), np.array(numbers) == 1
        cells = {name: _repeated(events, name, origin, is_first) for name in events.schema.names}
        named = zip(("item", "title", "id"), texts, strict=True)
        yield pa.record_batch(cells | {n: pa.array(of, pa.string()) for n, of in named}), origin


def _titled(
    items: list[str | None] | None, title: object, refused: bool
) -> list[tuple[str | None, str | None]]:
    """Each distinct item with its title, and one entry even where there is no item."""
    if refused or not items:
        return [(None, None)]
    titles = title if isinstance(title, list) else [title]
    if len(items) > 1 and isinstance(title, str):
        titles = listed(title) or []
    if len(titles) != len(items):
        titles = [None] * len(items)  # Nothing shows which of them is whose.
    pairs = zip(items, map(name_of, titles), strict=True)
    return list({canonical_item(pair[0]): pair for pair in pairs if pair[0]}.values()) or [
        (None, None)
    ]


def _repeated(
    events: pa.RecordBatch, name: str, origin: npt.NDArray[np.intp], is_first: npt.NDArray[np.bool_]
) -> pa.Array:
    column = events[name]
    if name not in ("user", "time", "weight", "handle", "control") or column.type.num_fields:
        return column.take(pa.array(origin, mask=~is_first))
    if column.type == pa.string():
        # What is cut is past its limit either way, and is not copied a thousand times.
        column = pc.utf8_slice_codeunits(column, 0, 2 * MAX_NAME_LENGTH)
    return column.take(origin)


def _for_each(cells: pa.Array, convert: Callable[[str], object], kind: pa.DataType) -> pa.Array:
    distinct = cells.cast(pa.string()).dictionary_encode()
    converted = [convert(cell) for cell in distinct.dictionary.to_numpy(False)]
    return pa.array(converted, kind).take(distinct.indices)


def _whole(cell: str) -> str:
    number = Decimal(cell.replace(",", "."))
    return str(int(number)) if number == int(number) else cell


def _weight(cell: str) -> float:
    """NaN, which is past the limits, for what is no number or could be one or a thousand."""
    try:
        return np.nan if _THOUSANDS.fullmatch(cell) else float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _list(cell: str) -> list[str]:
    if (names := listed(cell)) is None:
        return [cell]
    return [name_of(name) or str(name) for name in names if name not in (None, "")]


def _items(cell: str) -> list[str]:
    """A link may hold commas and the like, but never a space."""
    if (names := _list(cell)) != [cell]:
        return names
    if "://" in cell:
        return _BETWEEN_LINKS.split(cell)
    names = _split(cell) if re.search("[\n|;,]", cell) else cell.split()
    return [name.strip() for name in names]


def _split(cell: str) -> list[str]:
    """A list as programs write it, or as people do."""
    if (names := _list(cell)) != [cell]:
        return names
    for separator in "\n|;,":
        if separator in cell:
            return cell.split(separator)
    return _BETWEEN_CONCEPTS.split(cell)
