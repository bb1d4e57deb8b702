"""`enrich`: posts to events, from the posts topic or from a file."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stream.cli.options import with_settings
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.enriching import Enriching
from stream.settings.reading import Reading
from stream.settings.service import Servers


@with_settings(Servers, Enriching, Reading)
def enrich(
    settings: Settings,
    file: Annotated[
        Path | None,
        typer.Argument(help="Posts to print as events, with no servers; - for standard input."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad row.")] = False,
) -> None:
    """With no file it follows the posts topic. Any number of copies share the work."""
    if file:
        with _needing_the_extra():
            from stream.cli.enrich_file import enrich_file
        enrich_file(settings, file, strict=strict)
    else:
        _enrich_topic(settings)


def _enrich_topic(settings: Settings) -> None:
    from stream.broker.topics import Topics
    from stream.roles.logs import configure_logs
    from stream.roles.process import run_role

    with _needing_the_extra():
        from stream.extract.extractor import Extractor
        from stream.roles.enrich import enrich as role

    configure_logs(settings, "enrich")
    with closing(Topics(settings)) as topics:
        topics.create_missing([settings.posts, settings.events, settings.dead_letters])
    run_role(partial(role, extractor=Extractor(settings)), settings)


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # trafilatura's own downloader, which is never used, asks for a SOCKS library.
            warnings.filterwarnings("ignore", "SOCKS support")
            yield
    except ModuleNotFoundError as error:
        raise StreamError(
            f"enrich needs its extra, of which {error.name} is missing. "
            "Install it with: pip install 'signal-stream[enrich]'"
        ) from error
