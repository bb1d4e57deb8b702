"""What `replay` and `evaluate` read: a file of events, or the demo's simulated feed."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.reading import FILE_HELP, read_chunks
from stream.cli.terminal import err
from stream.errors import StreamError
from stream.settings import Settings

if TYPE_CHECKING:
    from stream.events.files import Chunk

File = Annotated[Path | None, typer.Argument(help=FILE_HELP)]
Sample = Annotated[bool, typer.Option("--sample", help="Use the demo's simulated feed.")]


def open_recording(
    file: Path | None, settings: Settings, *, sample: bool, strict: bool
) -> tuple[str, Iterable["Chunk"]]:
    """A name for messages, and the chunks, which are read as they are asked for."""
    if (file is None) != sample:
        raise StreamError("Give a file of events, or --sample for a simulated feed.")
    if file is None:
        from stream.events.files import Chunk
        from stream.events.sample import sample_feed

        err.print("A simulated news feed: its users and stories are made up.")
        return "the simulated feed", [Chunk.of_events(sample_feed())]
    return str(file), read_chunks(file, settings.reader, strict=strict)
