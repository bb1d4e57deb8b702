"""`send`: a file's events to the events topic."""

from pathlib import Path
from typing import Annotated

import typer

from stream.cli.options import with_settings
from stream.cli.reading import FILE_HELP, Strict, read_chunks
from stream.cli.terminal import err
from stream.settings import Settings
from stream.settings.reading import Reading
from stream.settings.service import Servers


@with_settings(Servers, Reading)
def send(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help=FILE_HELP)],
    strict: Strict = False,
) -> None:
    """Events with an id can be sent again safely. Those without one count each time."""
    from stream.broker.sending import send_chunks

    sent = send_chunks(settings, read_chunks(file, settings.reader, strict=strict))
    err.print(f"Sent {sent:,} records to {settings.events}.")
