"""Parquet files, in batches whose size is bounded however well the file is compressed."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stream.errors import StreamError
from stream.events.files.tables import CHUNK_BYTES, CHUNK_ROWS, Partition, Rows
from stream.events.files.typed import read_typed
from stream.events.options import ReadOptions

_MOST_HELD = 256 << 20  # bytes of a row group, as stored but uncompressed
_FEW_ROWS = 128
_SHORT_TEXT = 64


def read_parquet(
    content: BinaryIO, options: ReadOptions, partition: Partition
) -> Iterator[tuple[Rows, list[int]]]:
    with ExitStack() as stack:
        if not content.seekable():
            # Parquet is read from its end.
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(content, copy)
            content = copy
        metadata = pq.read_metadata(content)
        header = metadata.schema.to_arrow_schema().names
        yield from read_typed(header, partial(_batches, content, metadata), options, partition)


def _batches(
    content: BinaryIO, metadata: pq.FileMetaData, used: list[str]
) -> Iterator[pa.RecordBatch]:
    inside = tuple(f"{name}." for name in used)
    for number in range(metadata.num_row_groups):
        if not (rows := (group := metadata.row_group(number)).num_rows):
            continue
        parts = [group.column(at) for at in range(group.num_columns)]
        parts = [part for part in parts if f"{part.path_in_schema}.".startswith(inside)]
        stored = sum(part.total_uncompressed_size for part in parts)
        row_bytes = (stored + 8 * sum(part.num_values for part in parts)) // rows + 1
        if row_bytes > _MOST_HELD:
            raise StreamError(f"its rows are about {row_bytes:,} bytes each, which is too large")
        # Read as dictionaries, texts take no more than they are stored in. But Arrow keeps every
        # distinct one until the group's end, and cannot read the delta encodings in that way.
        texts = [part for part in parts if part.physical_type == "BYTE_ARRAY"]
        delta = any(name.startswith("DELTA") for part in texts for name in part.encodings)
        compact = stored <= _MOST_HELD and not delta
        open_file = partial(
            pq.ParquetFile, content, metadata=metadata, buffer_size=1 << 20, pre_buffer=False
        )
        paths = {part.path_in_schema for part in texts if compact}
        if flat := list(paths.intersection(used)):
            first = next(open_file(read_dictionary=flat).iter_batches(1, [number], flat, False))
            paths -= {name for name in flat if _has_only_short_texts(first[name])}
        file = open_file(read_dictionary=list(paths))
        size = min(4 * CHUNK_BYTES // row_bytes + 1, 8 * CHUNK_ROWS if compact else _FEW_ROWS)
        batches = file.iter_batches(size, [number], used, use_threads=False)
        yield from batches if compact else _joined(batches)


def _has_only_short_texts(first_row: pa.Array) -> bool:
    """Those cannot grow much, and hashing ids and times into a dictionary doubles their cost.

    One row brings the whole stored dictionary with it, unless it is null.
    """
    if not isinstance(first_row, pa.DictionaryArray) or first_row.null_count:
        return False
    return bool(pc.max(pc.binary_length(first_row.dictionary)).as_py() <= _SHORT_TEXT)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches are slow to decode."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size()
        if size >= CHUNK_BYTES or len(held) * _FEW_ROWS >= CHUNK_ROWS:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
