"""`dead-letters`: the records that ingest refused."""

from base64 import b64encode
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, plain, print_json, show_table, table
from stream.settings import Settings
from stream.settings.service import Servers

if TYPE_CHECKING:
    from stream.broker.letters import Letter

_BYTES_SHOWN = 100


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
    from stream.broker.letters import recent_letters, resend
    from stream.broker.topics import Topics
    from stream.pipeline.window import rfc3339

    with closing(Topics(settings)) as topics:
        if again:
            _report(*resend(topics), as_json)
            return
        letters = recent_letters(topics, limit)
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


def _fields(letter: "Letter") -> dict[str, object]:
    from stream.pipeline.window import rfc3339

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
