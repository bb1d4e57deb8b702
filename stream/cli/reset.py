"""`reset`: back to a first start."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, print_json
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.service import Servers


@with_settings(Servers)
def reset(
    settings: Settings,
    events: Annotated[
        bool, typer.Option("--events", help="Empty the events and dead letters too.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop the service first. Counts and hides that the topic no longer holds are lost for good."""
    from stream.broker.topics import Topics
    from stream.roles.reset import reset_service
    from stream.store.connection import Store

    with closing(Store(settings)) as store, closing(Topics(settings)) as topics:
        if not yes:
            _ask(settings, events)
        cleared = reset_service(store, topics, events=events)
    if as_json:
        print_json(cleared._asdict())
    else:
        err.print(f"Deleted {cleared.keys:,} keys and withdrew {cleared.lists:,} lists.")


def _ask(settings: Settings, events: bool) -> None:
    records = f"all records of {settings.events} and {settings.dead_letters}, " if events else ""
    err.print(
        f"This deletes the keys {settings.name}:* in Redis at {settings.redis_address}, {records}"
        f"every list on {settings.lists} and {settings.recommendations}, "
        f"and the group {settings.group_id}."
    )
    err.print("Go on? [y/N] ", end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise StreamError("Nothing was reset. Answer y, or pass --yes.")
