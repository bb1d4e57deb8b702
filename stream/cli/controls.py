"""`forget`, `hide` and `show`. Each writes a control record, so a rebuilt Redis obeys it too."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, print_json, printable
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.service import Servers

Name = Annotated[str, typer.Argument(metavar="USER", help="Exactly as in the events.")]
IsItem = Annotated[bool, typer.Option("--item", help="The argument is an item, not a user.")]


@with_settings(Servers)
def forget(settings: Settings, user: Name, as_json: AsJson = False) -> None:
    """This cannot be undone. The user's events from later intervals count again."""
    _send(settings, "forget", "user", user, as_json)


@with_settings(Servers)
def hide(settings: Settings, who: Name, item: IsItem = False, as_json: AsJson = False) -> None:
    """The counts stay, and `show` undoes it."""
    _send(settings, "hide", "item" if item else "user", who, as_json)


@with_settings(Servers)
def show(settings: Settings, who: Name, item: IsItem = False, as_json: AsJson = False) -> None:
    _send(settings, "show", "item" if item else "user", who, as_json)


def _send(settings: Settings, action: str, kind: str, name: str, as_json: bool) -> None:
    from stream.broker.sending import send_chunks
    from stream.events.files import Chunk

    time = datetime.now(UTC).isoformat()
    names = _spellings(name) if kind == "item" else [name]
    records = [{"control": action, kind: each, "time": time} for each in names]
    chunk = Chunk.of_events(records)
    if chunk.batch.rejections:
        raise StreamError(f"{chunk.batch.rejections[0].reason}.")
    # A topic made here would be one that no service reads, and the record would do nothing.
    send_chunks(settings, [chunk], create=False)
    if as_json:
        print_json({"topic": settings.events, "records": records})
    else:
        err.print(
            f"Sent {action} for the {kind} {printable(' and '.join(names))} to {settings.events}."
        )


def _spellings(item: str) -> list[str]:
    """A post's link is counted in its canonical form, and a concept such as tag:AI normalised."""
    from stream.events.links import canonical
    from stream.events.text import normalise

    is_concept = re.match(r"\w+:(?!//)", item)
    counted_as = canonical(item) or (normalise(item) if is_concept else item)
    return list(dict.fromkeys([item, counted_as]))
