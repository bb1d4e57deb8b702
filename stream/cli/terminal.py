"""Writing for people. Users' text stays text: neither markup nor escape codes get through."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def write_json(lines: Iterable[bytes]) -> None:
    """JSON as it is, but on a terminal with escapes for what would act on it or hide text.

    JSON itself escapes only the first 32 control codes: not U+009B, which starts a command, nor
    U+202E, which reverses the text.
    """
    if sys.stdout.isatty():
        lines = (_escaped(line.decode(errors="replace")).encode() for line in lines)
    sys.stdout.buffer.write(b"\n".join([*lines, b""]))
    sys.stdout.flush()


def _escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def table(*headings: str, title: str | None = None) -> Table:
    result = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False)
    for heading in headings:
        result.add_column(heading, overflow="fold", no_wrap=False)
    return result


def lists_table(messages: Iterable[Mapping[str, Any]], title: str, neighbours: int = 3) -> Table:
    """The head of each list, from messages as they are on the output topic."""
    result = table("user", "most similar", "score", "because", title=title)
    for message in messages:
        user = plain(message["user"], "bold")
        for entry in message["similar"][:neighbours]:
            because = plain(", ".join(entry["because"]), "dim")
            result.add_row(user, plain(entry["user"]), f"{entry['score']:.3f}", because)
            user = Text()
        if not message["similar"]:
            result.add_row(user, Text("nobody", "dim"))
    return result


def show_table(shown: Table) -> None:
    out.print(shown, soft_wrap=False)
