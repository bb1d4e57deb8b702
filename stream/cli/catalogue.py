"""`--catalogue FILE`, for the commands that read files."""

from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.terminal import err, printable
from stream.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from stream.events.catalogue.entries import Entry

CatalogueFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--catalogue", metavar="FILE", help="Items' titles, times and concepts. Repeatable."
    ),
]
_REPORTED = 20


def read_entries(names: list[str], settings: Settings, *, strict: bool) -> list[Entry]:
    """Reports the bad rows."""
    from stream.events.catalogue.files import CatalogueReader

    reader = CatalogueReader(settings.catalogue, settings.read_options, strict=strict)
    listing = reader.read_files(names)
    for note in (*listing.faults[:_REPORTED], *listing.notes()):
        err.print(printable(note))
    return listing.entries


def open_catalogue(
    names: list[str] | None, settings: Settings, *, sample: bool = False, strict: bool = False
) -> pa.Table:
    """The files' catalogue, or else the simulated feed's own if `sample`, or else an empty one."""
    from stream.events.catalogue.entries import entry_of
    from stream.local.sample_feed import sample_catalogue
    from stream.pipeline.catalogue import catalogue_of

    if names:
        return catalogue_of(read_entries(names, settings, strict=strict))
    return catalogue_of(map(entry_of, sample_catalogue() if sample else ()))
