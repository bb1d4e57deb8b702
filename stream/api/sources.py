"""Reading a file, an Arrow table or a data frame, with every bad row reported."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from stream.errors import StreamError
from stream.events.files import Chunk, read_file
from stream.events.reader import Reader

TABLE = "the table"


def read_source(source: Any, reader: Reader, *, strict: bool) -> tuple[str, list[Chunk], list[str]]:
    """A name for messages, the chunks without their raw records, and a message for each bad row."""
    if isinstance(source, str | os.PathLike):
        name, read = str(source), read_file(Path(source).expanduser(), reader=reader)
    else:
        name, read = TABLE, _read_table(source, reader)
    chunks, faults = [], []
    for chunk in read:
        faults += [f"{name}, {chunk.place(row)}: {why}." for row, why in chunk.batch.rejections]
        if strict and faults:
            raise StreamError(faults[0])
        chunks.append(replace(chunk, records=()))
    if not any(len(chunk.batch.events) for chunk in chunks):
        cause = faults[0] if faults else "An event needs a user, a time, and concepts or an item."
        raise StreamError(f"No events in {name}. {cause}")
    return name, chunks, faults


def _read_table(source: Any, reader: Reader) -> Iterator[Chunk]:
    """By way of Parquet, so that a table and a file of it cannot be read differently."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        try:
            table = pa.table(source)
            pyarrow.parquet.write_table(table, path, compression="none", write_statistics=False)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise StreamError(
                "The source should be a path, an Arrow table or a data frame with one type in "
                f"each column: {error}"
            ) from None
        try:
            yield from read_file(path, reader=reader)
        except StreamError as error:
            raise StreamError(str(error).replace(str(path), TABLE)) from None
