"""Reading a command's file or the simulated feed, with progress and every bad row reported."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.terminal import err, printable
from stream.errors import StreamError
from stream.events.files.parts import Name, describe, find_files
from stream.settings import Settings

if TYPE_CHECKING:
    from stream.events.files.chunk import Chunk
    from stream.events.options import ReadOptions

FILES_HELP = (
    "Events or posts as JSON Lines, JSON, CSV, TSV or Parquet: files, globs or folders of parts, "
    "or - for standard input."
)
Files = Annotated[list[str] | None, typer.Argument(help=FILES_HELP, show_default=False)]
Strict = Annotated[bool, typer.Option("--strict", help="Stop at the first bad row.")]
Sample = Annotated[bool, typer.Option("--sample", help="Use the demo's simulated feed.")]

_REPORTED = 20


def read_chunks(
    names: Sequence[Name], options: ReadOptions | None = None, *, strict: bool = False
) -> Iterator[Chunk]:
    """Raises StreamError after the last chunk if no record was of use."""
    # These take a third of a second to import, which --help should not pay.
    from rich.progress import Progress

    from stream.events.files.recording import EXAMPLE, idle_paths_note, read_files

    paths, source = find_files(names), describe(names)
    size = sum(path.stat().st_size for path in paths) if all(map(Path.is_file, paths)) else None
    bad = skipped = accepted = 0
    first_fault = None
    bar = Progress(console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False)
    with bar:
        task = bar.add_task("Reading", total=size)
        for chunk in read_files(paths, lambda done: bar.update(task, completed=done), options):
            if not bad + skipped + accepted and (note := idle_paths_note(chunk)):
                err.print(printable(note))
            for row, reason in chunk.batch.rejections:
                if (bad := bad + 1) <= _REPORTED:
                    fault = printable(f"{chunk.where(row)}: {reason}.")
                    if strict:
                        raise StreamError(fault)
                    err.print(fault)
                    first_fault = first_fault or fault
            skipped += len(chunk.batch.skipped)
            accepted += len(chunk.batch.accepted)
            yield chunk
    records = bad + skipped + accepted
    if bad:
        listed = f" (the first {_REPORTED} are listed)" if bad > _REPORTED else ""
        err.print(f"{source}: {bad:,} of {records:,} records are bad and were left out{listed}.")
    if skipped:
        err.print(
            f"{source}: {skipped:,} of {records:,} records were skipped: they have no concept or "
            "item, or are private or of a type that is not counted."
        )
    if not accepted:
        cause = f"See {first_fault}" if bad else "All are skipped." if skipped else "It is empty."
        raise StreamError(
            f"{source} holds no events. {cause} An event is a row with a user, a time and a "
            f"concept, or a line like {EXAMPLE}"
        )


def open_recording(
    files: Sequence[Name] | None, settings: Settings, *, sample: bool, strict: bool
) -> tuple[str, Iterable[Chunk]]:
    """A name for messages, and the chunks, which are read as they are asked for."""
    if bool(files) == sample:
        raise StreamError("Give a file of events, or --sample for a simulated feed.")
    if not files:
        from stream.events.files.chunk import Chunk
        from stream.local.sample_feed import sample_feed

        err.print("A simulated news feed: its users and stories are made up.")
        return "the simulated feed", [Chunk.of_events(sample_feed())]
    return describe(files), read_chunks(files, settings.read_options, strict=strict)
