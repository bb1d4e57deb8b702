"""Several files read as one recording, and one message for a file that cannot be read at all."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from stream.errors import StreamError
from stream.events.files.chunk import Chunk
from stream.events.files.read import FORMATS, read_file, shown_order
from stream.events.files.tables import Rows
from stream.events.options import ReadOptions
from stream.events.records import sound_records
from stream.events.times import Spelling

_START = 1000  # records; a file that begins with this many bad ones is given up
_START_CHUNKS = 8  # or with this many chunks of large ones
_TRIED_FOR_PATHS = 2000
_FEW = 20  # records; a part with no more, all bad, says nothing about its format
EXAMPLE = '{"user": "ann", "time": "2025-01-31T09:30:00Z", "concepts": ["tag:ai"]}'


def read_files(
    paths: Sequence[Path],
    advance: Callable[[int], None] = lambda done: None,
    options: ReadOptions | None = None,
) -> Iterator[Chunk]:
    """`read_file` of each in turn. `advance` is told how many bytes of them all have been read."""
    options = options or ReadOptions()
    order = cache(partial(_common_order, paths if len(paths) > 1 else [], options))
    done = 0
    for path in paths:
        chunks = read_file(path, partial(_after, done, advance), options, order)
        yield from _if_readable(chunks, _FEW if len(paths) > 1 else 0)
        done += path.stat().st_size if path.is_file() else 0


def idle_paths_note(chunk: Chunk) -> str | None:
    """A misspelt path is no error in any one record, and would silently leave its field out."""
    if not (mapping := chunk.options.mapping):
        return None
    records = chunk.records[:_TRIED_FOR_PATHS]
    if not (idle := mapping.idle_paths(sound_records(records))):
        return None
    return (
        f"{chunk.source}: the first {len(records):,} records have nothing at "
        f"{', '.join(sorted(idle))}. Check the spelling in [input]."
    )


def _after(done: int, advance: Callable[[int], None], more: int) -> None:
    advance(done + more)


def _common_order(paths: Sequence[Path], options: ReadOptions) -> Spelling | None:
    """A file of one day may not show the order of day and month, where its siblings do."""
    # A pipe can be read only once.
    orders = {shown_order(path, options) for path in paths if path.is_file()} - {None}
    return orders.pop() if len(orders) == 1 else None


def _if_readable(chunks: Iterator[Chunk], tolerated: int) -> Iterator[Chunk]:
    """Holds chunks back until one has a sound record, so that no list of faults comes first."""
    held: list[Chunk] = []
    records = 0
    for chunk in chunks:
        if len(chunk.batch.accepted) or chunk.batch.skipped:
            yield from (*held, chunk)
            yield from chunks
            return
        held.append(chunk)
        if (records := records + len(chunk.lines)) >= _START or len(held) == _START_CHUNKS:
            raise _unreadable(held, f"none of its first {records:,} records can be read")
    if records > tolerated:
        which = "its record cannot" if records == 1 else f"none of its {records:,} records can"
        raise _unreadable(held, f"{which} be read")
    yield from held


def _unreadable(chunks: list[Chunk], summary: str) -> StreamError:
    first = chunks[0]
    reasons = [reason for chunk in chunks for _, reason in chunk.batch.rejections]
    broken = sum(reason.startswith("invalid JSON") for reason in reasons)
    if 2 * broken > len(reasons) and not first.records[0].lstrip().startswith(b"{"):
        return StreamError(f"{first.source} is in no format that can be read. Give {FORMATS}.")
    # The first row may be a stray, such as a second header.
    counts = Counter(reasons)
    row, reason = max(first.batch.rejections, key=lambda rejection: counts[rejection.reason])
    return StreamError(
        f"{first.source}: {summary}. See {first.place(row)}: {reason}.{_hint(first, row, reason)}"
    )


def _hint(chunk: Chunk, row: int, reason: str) -> str:
    """Records that lack a field are most likely someone else's, or mapped wrongly."""
    if "missing" not in reason or isinstance(chunk.records, Rows):
        return ""
    with suppress(ValueError, RecursionError):
        fields = ", ".join(ascii(name[:30]) for name in list(json.loads(chunk.records[row]))[:12])
        if chunk.options.mapping:
            return f" It has the fields {fields}."
        return (
            f" It has the fields {fields or 'none'}, and an event looks like {EXAMPLE}. "
            "An [input] table in the settings maps other records."
        )
    return ""
