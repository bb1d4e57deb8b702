"""The commands for an operator: checks, controls, reset and dead letters."""

import re
import sys
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, out, plain, print_json, printable, show_table, table
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.sections import Servers

if TYPE_CHECKING:
    from stream.broker.dead_letters import Letter

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}
Name = Annotated[str, typer.Argument(metavar="USER", help="Exactly as in the events.")]
IsItem = Annotated[bool, typer.Option("--item", help="The argument is an item, not a user.")]
_BYTES_SHOWN = 100


@with_settings(Servers)
def check(settings: Settings, as_json: AsJson = False) -> None:
    """Changes nothing. Exits with 1 if something would stop the service."""
    from stream.admin.checks import run_checks

    findings = run_checks(settings)
    passed = all(finding.level != "error" for finding in findings)
    if as_json:
        print_json({"ok": passed, "findings": [finding._asdict() for finding in findings]})
    else:
        for level, message in findings:
            out.print(Text.assemble((f"{level:<8}", _COLOURS[level]), plain(message)))
    raise typer.Exit(0 if passed else 1)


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
    from stream.broker.writer import send_chunks
    from stream.cli.window import stranger
    from stream.events.files.chunk import Chunk

    time = datetime.now(UTC).isoformat()
    names = _spellings(name) if kind == "item" else [name]
    records = [{"control": action, kind: each, "time": time} for each in names]
    chunk = Chunk.of_events(records)
    if chunk.batch.rejections:
        raise StreamError(f"{chunk.batch.rejections[0].reason}.")
    # Asked first, since the record takes the user out. It is sent anyway: ingest may be behind.
    unknown = stranger(settings, name) if kind == "user" else None
    # A topic made here would be one that no service reads, and the record would do nothing.
    send_chunks(settings, [chunk], create=False)
    if as_json:
        print_json({"topic": settings.events, "records": records})
    else:
        err.print(
            f"Sent {action} for the {kind} {printable(' and '.join(names))} to {settings.events}."
        )
    if unknown:
        unknown.report()


def _spellings(item: str) -> list[str]:
    """A link is counted in its canonical form, and a concept such as tag:AI normalised."""
    from stream.events.links import canonical_item
    from stream.events.text import normalise

    if re.match(r"\w+:(?!//)", item):
        return list(dict.fromkeys([item, normalise(item)]))
    return [canonical_item(item)]


@with_settings(Servers)
def reset(
    settings: Settings,
    events: Annotated[
        bool, typer.Option("--events", help="Empty the events and dead letters too.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop the service first. Counts that the topic no longer holds are lost. Controls stay."""
    from stream.admin.reset import reset_service
    from stream.broker.topics import Topics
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


@with_settings(Servers)
def dead_letters(
    settings: Settings,
    limit: Annotated[int, typer.Option(min=1, help="How many to list, newest first.")] = 20,
    again: Annotated[
        bool, typer.Option("--resend", help="Give each letter not yet resent one more try.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """With --json, one letter a line."""
    from stream.broker.blanking import blanked
    from stream.broker.controls import ForgottenUsers
    from stream.broker.dead_letters import recent_letters
    from stream.broker.resend import resend
    from stream.broker.topics import Topics
    from stream.timeline.window import rfc3339

    with closing(Topics(settings)) as topics:
        if again:
            _report(*resend(topics), as_json)
            return
        letters = recent_letters(topics, limit)
        forgotten = ForgottenUsers().read(topics)
    letters = [blanked(letter, forgotten, settings) for letter in letters]
    if as_json:
        for letter in letters:
            print_json(_fields(letter))
    elif letters:
        shown = table("time", "from", "reason", "record")
        for letter in letters:
            start = letter.value[:_BYTES_SHOWN].decode(errors="backslashreplace")
            place = f"{letter.topic}:{letter.partition} offset {letter.offset}"
            shown.add_row(*map(plain, (rfc3339(letter.written_at), place, letter.reason, start)))
        show_table(shown)
    else:
        err.print(f"No dead letters in {settings.dead_letters}.")


def _report(sent: int, cut: int, as_json: bool) -> None:
    if as_json:
        print_json({"resent": sent, "cut": cut})
    else:
        left = f" {cut:,} were too large to keep whole and cannot be sent." if cut else ""
        err.print(f"Sent {sent:,} records again.{left}")


def _fields(letter: Letter) -> dict[str, object]:
    from stream.timeline.window import rfc3339

    return {
        "time": rfc3339(letter.written_at),
        "reason": letter.reason,
        "topic": letter.topic,
        "partition": letter.partition,
        "offset": letter.offset,
        "cut_from_bytes": letter.cut_from_bytes,
        "value": letter.value.decode(errors="replace"),
        "value_base64": b64encode(letter.value).decode(),
    }
