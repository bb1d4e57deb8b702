"""Parquet files. A row's number stands for its line."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from stream.events.files.tables import Partition, Rows, as_events, find_columns, no_columns
from stream.events.options import ReadOptions

_CHUNK_ROWS = 30_000
_EXACT_IN_FLOAT = 2**53


def read_parquet(
    content: BinaryIO, options: ReadOptions, partition: Partition
) -> Iterator[tuple[Rows, list[int]]]:
    mapping = options.mapping
    with ExitStack() as stack:
        if not content.seekable():
            # Parquet is read from its end.
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(content, copy)
            content = copy
        file = pyarrow.parquet.ParquetFile(content, pre_buffer=False)
        header = file.schema_arrow.names
        if not (columns := find_columns(header, mapping)):
            raise no_columns(header, mapping)
        used, first = sorted({header[place] for place in columns.values()}), 1
        for batch in file.iter_batches(_CHUNK_ROWS, columns=used, use_threads=False):
            batch.validate(full=True)
            table = pa.record_batch(
                {name: _plain(batch[header[at]]) for name, at in columns.items()}
            )
            yield Rows(table if mapping else as_events(table)), [*range(first, first + len(table))]
            first += len(table)


def _plain(column: pa.Array) -> pa.Array:
    """The column in one of the types that JSON has."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.dictionary_decode())
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us"), safe=False).cast(pa.string())
    if pa.types.is_floating(kind):
        # pandas turns whole numbers into floats as soon as one is missing, and writes that as NaN.
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) < _EXACT_IN_FLOAT:
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.int64())
        return column
    if pa.types.is_nested(kind) or pa.types.is_integer(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:  # bytes, such as a digest
        return pa.array([value and value.hex() for value in column.to_pylist()], pa.string())
