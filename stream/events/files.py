"""Reading a file of records in chunks, each record with its line number."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from stream.errors import StreamError
from stream.events.batch import Batch
from stream.events.decode import decode
from stream.events.schema import MAX_RECORD_BYTES

STANDARD_INPUT = Path("-")
_CHUNK_BYTES = 4 << 20


@dataclass(frozen=True)
class Chunk:
    """Consecutive records of a file, as they would go to the events topic, and decoded."""

    records: list[bytes]
    lines: list[int]
    batch: Batch

    @classmethod
    def of_events(cls, events: Iterable[Mapping[str, object]]) -> "Chunk":
        records = [json.dumps(event).encode() for event in events]
        return cls(records, list(range(1, len(records) + 1)), decode(records, time.time()))


def read_file(path: Path, advance: Callable[[int], None] = lambda done: None) -> Iterator[Chunk]:
    """Read JSON Lines, compressed or not. `advance` is told how much of the file has been read."""
    try:
        with ExitStack() as stack:
            file = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            stream = pa.input_stream(file, compression="gzip" if path.suffix == ".gz" else None)
            for records, lines in _split(stream.read):
                yield Chunk(records, lines, decode(records, time.time()))
                if file.seekable():
                    advance(file.tell())
    except OSError as error:
        raise StreamError(f"{path} cannot be read: {error.strerror or error}.") from error


def _split(read: Callable[[int], bytes]) -> Iterator[tuple[list[bytes], list[int]]]:
    first, rest = 1, read(3).removeprefix(b"\xef\xbb\xbf")
    while (block := read(_CHUNK_BYTES)) or rest:
        lines = (rest + block).split(b"\n")
        # An endless line is cut just past the limit, so it is refused without filling memory.
        rest = lines.pop()[: MAX_RECORD_BYTES + 1] if block else b""
        numbers = [number for number, line in enumerate(lines, first) if line.strip()]
        yield [lines[number - first] for number in numbers], numbers
        first += len(lines)
