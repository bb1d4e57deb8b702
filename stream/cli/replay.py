"""`replay`: a file's lists, with no servers."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

from stream.cli.options import AsJson, with_settings
from stream.cli.reading import FILE_HELP, Strict, read_chunks
from stream.cli.terminal import err, lists_table, out, printable, show_table
from stream.cli.times import parse_time
from stream.errors import StreamError
from stream.events.files import Chunk
from stream.events.sample import sample_feed
from stream.pipeline.lists import Lists, similar_users
from stream.pipeline.render import render
from stream.pipeline.replay import Counted, count
from stream.pipeline.window import Window, rfc3339
from stream.settings import Settings
from stream.settings.service import Model

_USERS_IN_TABLE = 30


@with_settings(Model)
def replay(
    settings: Settings,
    file: Annotated[Path | None, typer.Argument(help=FILE_HELP)] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Use the demo's simulated feed.")
    ] = False,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The window's end; else that of the last event's interval."
        ),
    ] = None,
    user: Annotated[
        list[str] | None, typer.Option(help="Only this user's list. Repeatable.")
    ] = None,
    strict: Strict = False,
    as_json: AsJson = False,
) -> None:
    """A table on a terminal, otherwise one JSON list a line, as on the output topic."""
    if (file is None) != sample:
        raise StreamError("Give a file of events, or --sample for a simulated feed.")
    end = None if until is None else _end_at(parse_time("--until", until), settings.interval)
    if file is None:
        err.print("A simulated news feed: its users and stories are made up.")
    chunks = read_chunks(file, strict=strict) if file else _sample_chunks()
    counted = count(chunks, settings.interval)
    if not len(counted.times):
        raise StreamError(f"{file} has no events that are not forgotten.")
    if end is None:
        end = counted.default_end()
        _report_strays(counted, end, file)

    window = Window(end, settings.intervals, settings.interval)
    lists = similar_users(counted.counts, window, settings.recipe, counted.erasures.hides)
    if not len(lists.users):
        err.print(
            f"No events from {window.start_time} to {window.end_time}. Those in the file run "
            f"from {rfc3339(counted.times.min())} to {rfc3339(counted.times.max())}."
        )
    rows = _rows_of(user, lists) if user else np.arange(len(lists.users))
    if out.is_terminal and not as_json:
        _show(lists, window, rows, whole=bool(user))
    else:
        for _, values in render(lists, window, final=True, revision=0, rows=rows):
            sys.stdout.buffer.write(b"\n".join([*values, b""]))
        sys.stdout.flush()


def _sample_chunks() -> Iterator[Chunk]:
    yield Chunk.of_events(sample_feed())


def _end_at(time: float, interval: int) -> int:
    if time % interval:
        err.print(
            f"--until is inside an interval. The window ends at {rfc3339(time - time % interval)}."
        )
    return int(time // interval)


def _report_strays(counted: Counted, end: int, file: Path | None) -> None:
    if lines := counted.lines_beyond(end):
        err.print(
            f"{file}, {'line' if len(lines) == 1 else 'lines'} {', '.join(map(str, lines))}: dated "
            f"long after the other events, so the window ends at {rfc3339(end * counted.interval)} "
            "without them. Pass --until to choose another end."
        )


def _rows_of(users: list[str], lists: Lists) -> np.ndarray:
    rows = pc.index_in(pa.array(users), lists.users).to_pylist()
    if None in rows:
        raise StreamError(f"--user: {printable(users[rows.index(None)])} is not in the window.")
    return np.array(rows)


def _show(lists: Lists, window: Window, rows: np.ndarray, whole: bool) -> None:
    shown = rows if whole else rows[:_USERS_IN_TABLE]
    chunks = render(lists, window, final=True, revision=0, rows=shown)
    messages = (json.loads(value) for _, values in chunks for value in values)
    title = f"{lists.similarity}, {window.start_time} to {window.end_time}"
    show_table(lists_table(messages, title, lists.neighbours.shape[1] if whole else 3))
    if not whole:
        err.print(
            f"The first three neighbours of {len(shown)} of {len(rows):,} users. "
            "--user NAME shows a whole list, and --json all of them."
        )
