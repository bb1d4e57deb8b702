"""`tail` and `schema`: the commands for a consumer of the topics."""

import json
import os
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, out, plain, printable, write_json
from stream.errors import StreamError
from stream.pipeline.messages.schemas import TOPICS, json_schema
from stream.settings import Settings
from stream.settings.sections import Servers

if TYPE_CHECKING:
    from stream.broker.reader import Update

_ENTRIES_SHOWN = 3


@with_settings(Servers)
def tail(
    settings: Settings,
    user: Annotated[
        str | None, typer.Argument(help="Only this user's, beginning with the current one.")
    ] = None,
    recommendations: Annotated[
        bool, typer.Option("--recommendations", help="Follow recommendations instead.")
    ] = False,
    current: Annotated[
        bool, typer.Option("--current", help="Begin with every user's current list.")
    ] = False,
    once: Annotated[bool, typer.Option("--once", help="Print the current lists and end.")] = False,
    as_json: AsJson = False,
) -> None:
    """Text on a terminal, otherwise each message as a line of JSON.

    The end of a user's list is printed as {"user": ..., "deleted": true}.
    """
    from stream.broker.reader import follow
    from stream.broker.topics import Topics

    topic = settings.recommendations if recommendations else settings.lists
    key = None if user is None else os.fsencode(user)
    with closing(Topics(settings)) as topics, suppress(KeyboardInterrupt):
        topics.describe(topic)
        if not once:
            err.print(f"Following {topic}. Ctrl-C ends it.")
        current = current or once or user is not None
        for updates in follow(topics, topic, key, current=current, forever=not once):
            if once and user is not None and not updates:
                raise StreamError(
                    f"{topic} has no list for {printable(user)}. Check the user's id."
                )
            if as_json or not out.is_terminal:
                write_json(map(_as_json, updates))
            else:
                for update in updates:
                    out.print(_as_text(update, None if user else _ENTRIES_SHOWN))


def _as_json(update: Update) -> bytes:
    key, value = update
    return value or json.dumps({"user": key.decode(errors="replace"), "deleted": True}).encode()


def _as_text(update: Update, limit: int | None) -> Text:
    message = json.loads(_as_json(update))
    text = Text.assemble(plain(message["user"], "bold"))
    if "deleted" in message:
        return text.append("  has no list any more", "dim")
    state = "final" if message["final"] else "preview"
    text.append(f"  {state} to {message['window_end']}, revision {message['revision']}", "dim")
    for entry in message.get("similar", message.get("items"))[:limit]:
        text.append(f"\n  {entry['score']:.3f}  ").append(plain(entry.get("user") or entry["item"]))
        text.append(plain("  " + ", ".join(entry.get("because", [entry.get("title", "")])), "dim"))
    return text


def schema(
    topic: Annotated[str | None, typer.Argument(help=f"One of {', '.join(TOPICS)}.")] = None,
) -> None:
    """With no topic, one object that has them all."""
    if topic is None:
        print(json.dumps({name: json_schema(name) for name in TOPICS}, indent=2))
    elif (name := topic.rpartition(".")[2]) in TOPICS:
        print(json.dumps(json_schema(name), indent=2))
    else:
        raise StreamError(f"There is no topic {topic}. Choose one of {', '.join(TOPICS)}.")
