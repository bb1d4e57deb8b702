"""`feed`: a platform's public stream to Kafka."""

from contextlib import closing
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from stream.cli.options import with_settings
from stream.settings import Settings
from stream.settings.enriching import Feeding
from stream.settings.service import Servers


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
    from stream.roles.feed import feed as follow_jetstream
    from stream.roles.logs import configure_logs
    from stream.roles.process import run_role
    from stream.store.connection import Store
    from stream.store.cursor import read_cursor

    configure_logs(settings, "feed")
    # A wrong address ends the command now; later outages are waited out.
    with closing(Store(settings)) as store, closing(Topics(settings)):
        read_cursor(store)
    topic = settings.posts if enrich else settings.events
    run_role(partial(follow_jetstream, topic=topic), settings)
