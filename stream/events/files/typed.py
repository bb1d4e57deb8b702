"""Tables whose columns have types, from Parquet or from memory. A row's number is its line.

A dictionary or a view holds a repeated value once, so a small table can be huge written out.
Rows are therefore measured first, and written out a bounded run at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.files.cells import whole_numbers
from stream.events.files.tables import (
    CHUNK_BYTES,
    CHUNK_ROWS,
    Partition,
    Rows,
    find_columns,
    identifiers,
    no_columns,
    rows_of,
    with_partition,
)
from stream.events.limits import MAX_RECORD_BYTES
from stream.events.options import ReadOptions
from stream.events.values import EXACT_IN_FLOAT

type Sizes = npt.NDArray[np.int64]

_TOO_LARGE = f"the row is over {MAX_RECORD_BYTES:,} bytes"
_ROUNDED = "a float this large has lost digits. Store the column as text or as integers"
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_TEXTS = (pa.string(), pa.binary(), *_VIEWS.values())
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray, pa.ListViewArray)
# From here on, a float may be another whole number that has lost digits.
_EXACT = {pa.float16(): 2**11, pa.float32(): 2**24, pa.float64(): EXACT_IN_FLOAT}


def read_typed(
    header: Sequence[str],
    batches: Callable[[list[str]], Iterable[pa.RecordBatch]],
    options: ReadOptions,
    partition: Partition,
) -> Iterator[tuple[Rows, list[int]]]:
    """Chunks of rows with their numbers. `batches` is asked for the columns that are used."""
    wanted, names = options.wanted, with_partition(header, partition)
    columns = find_columns(names, wanted)
    if not columns and len(options.columns) == len(header):
        columns = find_columns([*options.columns, *names[len(header) :]], wanted)
    if not columns:
        raise no_columns(header, wanted)
    used, first = sorted({header[at] for at in columns.values() if at < len(header)}), 1
    for batch in batches(used):
        for run, oversize in _runs(batch):
            cells, refused = {}, dict.fromkeys(range(len(run)), _TOO_LARGE) if oversize else {}
            for name, at in columns.items():
                if oversize or at >= len(header):
                    value = None if oversize else partition[names[at]]
                    cells[name] = pa.repeat(pa.scalar(value, pa.string()), len(run))
                else:
                    cells[name] = _plain(run[header[at]])
                    if name in identifiers(wanted):
                        refused |= dict.fromkeys(_rounded(run[header[at]]), f"{name}: {_ROUNDED}")
            table = pa.record_batch(cells)
            table.validate(full=True)
            yield from rows_of(table, [*range(first, first + len(run))], refused, wanted)
            first += len(run)


def cuts(sizes: Sizes, rows: int) -> list[int]:
    """Where to cut rows of these sizes into runs of about a chunk. The first cut is 0."""
    run = np.cumsum(sizes) // CHUNK_BYTES + np.arange(len(sizes)) // rows
    return [0, *(np.flatnonzero(np.diff(run)) + 1).tolist()]


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, bool]]:
    """Each run has only rows within the limit, or only rows past it."""
    sizes = sum(map(_sizes, batch.columns), np.zeros(len(batch), np.int64))
    oversize = sizes > MAX_RECORD_BYTES
    changes = (np.flatnonzero(np.diff(oversize)) + 1).tolist()
    starts = sorted({*cuts(sizes * ~oversize, CHUNK_ROWS), *changes})
    for start, end in zip(starts, [*starts[1:], len(batch)], strict=True):
        if start < end:
            yield batch[start:end], bool(oversize[start])


def _sizes(column: pa.Array) -> Sizes:
    """About the bytes of each value written out, found without writing it out."""
    if not len(column):
        return np.zeros(0, np.int64)
    if isinstance(column, pa.DictionaryArray):
        of_values = pa.array(_sizes(column.dictionary))
        return _or_zero(of_values.take(column.indices))
    if isinstance(column, pa.StructArray):
        return sum(map(_sizes, column.flatten()), np.ones(len(column), np.int64))
    if isinstance(column, pa.MapArray):
        return _sizes(_as_pairs(column))
    if isinstance(column, _LISTS):
        so_far = np.cumsum(np.append(0, _sizes(column.flatten()) + 1))
        ends = np.cumsum(np.append(0, _or_zero(pc.list_value_length(column))))
        return np.asarray(np.diff(so_far[ends]))
    if column.type in _VIEWS:
        # Arrow has no kernel for this. A view is 16 bytes, and starts with its length.
        views = np.frombuffer(column.buffers()[1], np.int32, 4 * len(column), 16 * column.offset)
        return np.asarray(views[::4] * column.is_valid().to_numpy(False), np.int64)
    if column.type in _TEXTS:
        return _or_zero(pc.binary_length(column))
    return np.full(len(column), 8)


def _or_zero(numbers: pa.Array) -> Sizes:
    return np.asarray(pc.fill_null(numbers, 0).to_numpy(), np.int64)


def _as_pairs(column: pa.MapArray) -> pa.ListArray:
    return column.view(pa.list_(column.type.field(0)))


def _plain(column: pa.Array) -> pa.Array:
    """The column in the types that JSON has."""
    kind = column.type
    if isinstance(column, pa.DictionaryArray):
        values = column.dictionary
        return _plain(values.cast(_VIEWS.get(values.type, values.type)).take(column.indices))
    if isinstance(column, pa.StructArray) and kind.num_fields:
        fields = list(map(_plain, column.flatten()))
        return pa.StructArray.from_arrays(fields, kind.names, mask=column.is_null())
    if isinstance(column, pa.MapArray):
        pairs = _plain(_as_pairs(column))
        keys, values = pairs.values.flatten()
        return pa.MapArray.from_arrays(pairs.offsets, keys.cast(pa.string()), values)
    if isinstance(column, _LISTS):
        ends = np.cumsum(np.append(0, _or_zero(pc.list_value_length(column))), dtype=np.int32)
        return pa.ListArray.from_arrays(ends, _plain(column.flatten()), mask=column.is_null())
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us"), safe=False).cast(pa.string())
    if pa.types.is_floating(kind):
        return _whole_if_exact(column.cast(pa.float64()), _EXACT[kind])
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal256(76, 0))
        return whole_numbers(column.cast(pa.string()))
    if pa.types.is_nested(kind) or pa.types.is_integer(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:  # bytes, such as a digest
        return pa.array([value and value.hex() for value in column.to_pylist()], pa.string())


def _rounded(column: pa.Array) -> list[int]:
    if column.type not in _EXACT:
        return []
    return np.flatnonzero(np.abs(column.to_numpy(False)) >= _EXACT[column.type]).tolist()


def _whole_if_exact(column: pa.Array, exact: int) -> pa.Array:
    """pandas turns whole numbers into floats as soon as one is missing, and writes that as NaN."""
    column = pc.if_else(pc.is_nan(column), None, column)
    if (pc.max(pc.abs(column)).as_py() or 0) < exact:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column
