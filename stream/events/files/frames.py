"""Tables in memory: Arrow's, data frames, and dictionaries of columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from stream.errors import StreamError
from stream.events.files.chunk import Chunk
from stream.events.files.read import Runs, decode_runs, naming
from stream.events.files.typed import cuts, read_typed
from stream.events.options import ReadOptions


def read_frame(name: str, source: Any, options: ReadOptions) -> Iterator[Chunk]:
    """As a Parquet file of it would be read. `name` stands for it in messages."""
    with naming(name):
        yield from decode_runs(name, split_frame(source, options), options)


def split_frame(source: Any, options: ReadOptions) -> Runs:
    if hasattr(source, "iloc"):
        # Only pandas has an index, and a named one is a column.
        named = [level for level in source.index.names if level not in (None, *source)]
        source = (source.reset_index(named) if named else source).reset_index(drop=True)
    elif not isinstance(source, Mapping):
        with _converting():
            source = pa.table(source)
    header = source.column_names if isinstance(source, pa.Table) else list(map(str, source))
    return read_typed(header, partial(_batches, source), options, {})


def _batches(source: Any, used: list[str]) -> Iterator[pa.RecordBatch]:
    if isinstance(source, pa.Table):
        yield from source.select(used).to_batches()
        return
    with _converting():
        columns = {str(key): source[key] for key in source if str(key) in used}
        # Python holds a repeated text once, and Arrow writes it out for each row.
        sizes = np.zeros(max(map(len, columns.values())), np.int64)
        for column in columns.values():
            if isinstance(column, list | tuple) or getattr(column, "dtype", None) == np.object_:
                sizes[: len(column)] += np.fromiter(map(_size, column), np.int64, len(column))
        starts = cuts(sizes, len(sizes) + 1)
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield from pa.table({n: cells[start:end] for n, cells in columns.items()}).to_batches()


def _size(cell: object) -> int:
    if isinstance(cell, str | bytes):
        return len(cell)
    if isinstance(cell, dict):
        return sum(map(_size, cell.values()))
    return sum(map(_size, cell)) if isinstance(cell, list | tuple | set | np.ndarray) else 8


@contextmanager
def _converting() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise StreamError(
            "it should be a path, an Arrow table or a data frame with one type in each column: "
            f"{str(error).rstrip('.')}"
        ) from None
