"""`replay`: a file's lists or recommendations, with no servers."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import typer
from rich.table import Table

from stream.cli.catalogue import CatalogueFiles, open_catalogue
from stream.cli.inputs import Files, Sample, Strict, open_recording
from stream.cli.options import AsJson, parse_time, with_settings
from stream.cli.terminal import err, lists_table, out, plain, show_table, table, write_json
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.sections import Model, Reading, Recommending

_USERS_IN_TABLE = 30
_ENTRIES_IN_TABLE = 3


@with_settings(Model, Recommending, Reading)
def replay(
    settings: Settings,
    files: Files = None,
    sample: Sample = False,
    catalogue: CatalogueFiles = None,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The window's end; else that of the last event's interval."
        ),
    ] = None,
    items: Annotated[
        bool, typer.Option("--items", help="Print recommendations, not similar users.")
    ] = False,
    user: Annotated[
        list[str] | None, typer.Option(help="Only this user's list. Repeatable.")
    ] = None,
    strict: Strict = False,
    as_json: AsJson = False,
) -> None:
    """A table on a terminal, otherwise one JSON list a line, as on the output topic."""
    # These take most of a second to import, which --help should not pay.
    import numpy as np

    from stream.pipeline.compute import compute
    from stream.pipeline.messages.layouts import item_messages, list_messages
    from stream.pipeline.neighbours import wrong_kinds
    from stream.pipeline.replay import choose_window, count, no_items, rows_of

    end = None if until is None else parse_time("--until", until)
    source, chunks = open_recording(files, settings, sample=sample, strict=strict)
    described = open_catalogue(catalogue, settings, sample=sample, strict=strict)
    counted = count(chunks, settings.interval, described)
    window = choose_window(counted, end, settings.intervals, source, err.print)
    recommending = settings.recommend_config if items else None
    outputs = compute(
        counted.counts,
        window,
        settings.similarity_config,
        recommending,
        counted.erasures,
        catalogue=counted.catalogue,
    )

    if fault := wrong_kinds(outputs.summary, settings.similarity_config):
        raise StreamError(fault)
    if outputs.summary.recall is not None:
        err.print(f"The fast search found {outputs.summary.recall:.1%} of a sample's exact lists.")

    lists, picked = outputs.lists, outputs.recommendations
    if items and not picked:
        raise no_items(settings.recommend, window)
    messages = item_messages(picked, window) if picked else list_messages(lists, window)
    rows = rows_of(user, lists.users) if user else np.arange(len(lists.users))

    if as_json or not out.is_terminal:
        for _, values in messages.render(rows):
            write_json(values)
        return
    shown = rows if user else rows[:_USERS_IN_TABLE]
    parsed = (json.loads(value) for _, values in messages.render(shown) for value in values)
    title = f"{settings.similarity}, {window.start_time} to {window.end_time}"
    entries = sys.maxsize if user else _ENTRIES_IN_TABLE
    show_table((_items_table if items else lists_table)(parsed, title, entries))
    if not user:
        err.print(
            f"The first three {'items' if items else 'neighbours'} of {len(shown)} of "
            f"{len(rows):,} users. --user NAME shows a whole list, and --json all of them."
        )


def _items_table(messages: Iterable[Mapping[str, Any]], title: str, entries: int) -> Table:
    result = table("user", "recommended", "score", "neighbours", title=title)
    for message in messages:
        user = plain(message["user"], "bold")
        for entry in message["items"][:entries]:
            item = plain(entry["item"])
            if "title" in entry:
                item = plain(entry["title"]) + "\n" + plain(entry["item"], "dim")
            named = f": {', '.join(names)}" if (names := entry.get("shared_by")) else ""
            result.add_row(
                user, item, f"{entry['score']:.3f}", plain(f"{entry['neighbours']}{named}")
            )
            user = plain("")
        if not message["items"]:
            result.add_row(user, plain("nothing new", "dim"))
    return result
