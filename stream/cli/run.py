"""The commands that run the service or feed it."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from stream.cli.catalogue import CatalogueFiles, read_entries
from stream.cli.inputs import Files, Strict, read_chunks
from stream.cli.options import with_settings
from stream.cli.terminal import err
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.model import SECTIONS
from stream.settings.sections import Enriching, Feeding, Reading, Servers


@with_settings(*SECTIONS)
def run(settings: Settings) -> None:
    from stream.admin.checks import prepare
    from stream.monitoring.access import listen
    from stream.monitoring.logs import configure_logs
    from stream.roles.supervisor import stop_on_signals, supervise
    from stream.web.server import serve_on

    configure_logs(settings, "run")
    stop = stop_on_signals()
    with listen(settings, settings.port, "--port") as listener:
        prepare(settings)
        supervise(settings, stop, partial(serve_on, listener, settings))


@with_settings(*SECTIONS)
def ingest(settings: Settings) -> None:
    _one_role("ingest", settings)


@with_settings(*SECTIONS)
def refresh(settings: Settings) -> None:
    _one_role("refresh", settings)


@with_settings(*SECTIONS)
def serve(settings: Settings) -> None:
    """It writes nothing, so any number of copies can run."""
    from stream.monitoring.access import listen
    from stream.monitoring.logs import configure_logs
    from stream.store.connection import Store
    from stream.store.format import check_format
    from stream.web.server import serve_on

    configure_logs(settings, "serve")
    with listen(settings, settings.port, "--port") as listener:
        # A wrong address ends the command now; later outages are reported.
        with closing(Store(settings)) as store:
            check_format(store)
        serve_on(listener, settings, [])


def _one_role(name: str, settings: Settings) -> None:
    from stream.admin.checks import prepare
    from stream.monitoring.logs import configure_logs
    from stream.roles.supervisor import be_role

    configure_logs(settings, name)
    prepare(settings)
    be_role(name, settings)


class Platform(StrEnum):
    bluesky = "bluesky"


@with_settings(Servers, Feeding)
def feed(
    settings: Settings,
    platform: Annotated[Platform, typer.Argument(help="The platform to follow.")],
    enrich: Annotated[
        bool,
        typer.Option(help="Write to the posts topic, for `enrich`; else to the events topic."),
    ] = True,
) -> None:
    """It needs no key. It reconnects by itself, and a restart resumes where it stopped."""
    from stream.broker.topics import Topics
    from stream.monitoring.logs import configure_logs
    from stream.roles.feed import feed as follow_jetstream
    from stream.roles.supervisor import run_role
    from stream.store.connection import Store
    from stream.store.state import read_cursor

    configure_logs(settings, "feed")
    # A wrong address ends the command now; later outages are waited out.
    with closing(Store(settings)) as store, closing(Topics(settings)):
        read_cursor(store)
    topic = settings.posts if enrich else settings.events
    run_role(partial(follow_jetstream, topic=topic), settings)


@with_settings(Servers, Reading)
def send(
    settings: Settings,
    files: Files = None,
    catalogue: CatalogueFiles = None,
    strict: Strict = False,
) -> None:
    """Events with an id can be sent again safely. Those without one count each time."""
    from stream.broker.catalogue.writer import send_entries
    from stream.broker.writer import send_chunks
    from stream.cli.window import AgeCheck

    if not files and not catalogue:
        raise StreamError("Give a file of events, or --catalogue FILE, or both.")
    if catalogue:
        send_entries(settings, entries := read_entries(catalogue, settings, strict=strict))
        err.print(f"Sent {len(entries):,} records to {settings.items}.")
    if not files:
        return
    ages, chunks = AgeCheck(settings), read_chunks(files, settings.read_options, strict=strict)
    sent = send_chunks(settings, ages.passing(chunks))
    err.print(f"Sent {sent:,} records to {settings.events}.")
    ages.report()


@with_settings(Servers, Enriching, Reading)
def enrich(
    settings: Settings,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            help="Files, globs or folders of posts to print as events, or - for standard input."
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad row.")] = False,
) -> None:
    """With no file it follows the posts topic. Any number of copies share the work."""
    if files:
        with _needing_the_extra():
            from stream.cli.output.enrich import enrich_file
        enrich_file(settings, files, strict=strict)
    else:
        _enrich_topic(settings)


def _enrich_topic(settings: Settings) -> None:
    from stream.admin.catalogue import create_if_allowed
    from stream.broker.topics import Topics
    from stream.monitoring.logs import configure_logs
    from stream.roles.supervisor import run_role

    with _needing_the_extra():
        from stream.extract.extractor import Extractor
        from stream.roles.enrich import enrich as role

    configure_logs(settings, "enrich")
    with closing(Topics(settings)) as topics:
        topics.create_missing([settings.posts, settings.events, settings.dead_letters])
        create_if_allowed(topics, settings.articles)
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
