"""`demo`: `local`, `send` and `run` together."""

import logging
import signal
import time
from contextlib import ExitStack
from itertools import chain, groupby
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from stream.broker.sending import send_chunks
from stream.cli.live import live_settings, play_live
from stream.cli.options import with_settings
from stream.cli.reading import FILE_HELP, read_chunks
from stream.cli.terminal import err, lists_table, out, plain, show_table, table
from stream.errors import StreamError
from stream.events.files import Chunk
from stream.events.sample import FEATURED, START, sample_feed
from stream.local.demo import Demo, running_demo
from stream.roles.logs import configure_logs
from stream.settings import Settings
from stream.settings.enriching import Feeding
from stream.settings.service import Model

_USERS_SHOWN = 10
_SECONDS_A_WEEK = 2.0


@with_settings(Model, Feeding)
def demo(
    settings: Settings,
    file: Annotated[Path | None, typer.Argument(help=FILE_HELP)] = None,
    keep: Annotated[
        bool | None,
        typer.Option(
            help="Keep running after the feed, until Ctrl-C.", show_default="on a terminal"
        ),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Follow Bluesky's public posts, in one-minute intervals.")
    ] = False,
) -> None:
    """With no file it plays a small simulated news feed."""
    if live and file:
        raise StreamError("--live follows Bluesky and takes no file. Give one or the other.")
    keep = out.is_terminal if keep is None else keep
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(settings, "demo", logging.WARNING)
    chunks = read_chunks(file, settings.reader) if file else iter(())
    # A file that cannot be read should not cost a download and a broker's start-up.
    first = [next(chunks)] if file else []
    try:
        with ExitStack() as stack:
            err.print("Starting Kafka, Redis and the service. The first start takes longest.")
            running = stack.enter_context(
                running_demo(live_settings(settings) if live else settings)
            )
            err.print(f"The dashboard is at {running.dashboard}")
            if live:
                play_live(running, keep=keep)
            elif file:
                sent = send_chunks(running.settings, chain(first, chunks))
                err.print(f"Sent {sent:,} records to {running.settings.events}.")
                _show_lists(running, running.wait_for_lists(quiet=True), [])
            else:
                _play_sample(running)
            if keep:
                _stay(running)
    except KeyboardInterrupt:
        err.print("Stopped. Nothing is left running.")


def _play_sample(running: Demo) -> None:
    out.print("\nA simulated news feed: its users and stories are made up. Watch these users:")
    for user, shift in FEATURED.items():
        out.print(Text.assemble("  ", (user, "bold"), f": {shift}"))
    lists: dict[str, Any] = {}
    for week, events in groupby(sample_feed(), _week):
        began, before = time.monotonic(), lists
        send_chunks(running.settings, [Chunk.of_events(events)])
        lists = running.wait_for_lists(quiet=False)
        shown = table("user", "most similar (+ is new)", title=f"\nAfter week {week + 1}")
        for user in FEATURED:
            now, earlier = _nearest(lists, user), _nearest(before or lists, user)
            names = [plain(name) if name in earlier else plain(f"+{name}", "green") for name in now]
            shown.add_row(plain(user, "bold"), Text(", ").join(names))
        show_table(shown)
        time.sleep(max(_SECONDS_A_WEEK - (time.monotonic() - began), 0) * out.is_terminal)
    _show_lists(running, running.wait_for_lists(quiet=True), list(FEATURED))


def _week(event: dict[str, Any]) -> int:
    return (START.fromisoformat(event["time"]) - START).days // 7


def _nearest(lists: dict[str, Any], user: str) -> list[str]:
    return [entry["user"] for entry in lists[user]["similar"][:3]] if user in lists else []


def _show_lists(running: Demo, lists: dict[str, Any], featured: list[str]) -> None:
    users = [user for user in featured if user in lists]
    users = users or list(lists)[:: max(len(lists) // _USERS_SHOWN, 1)][:_USERS_SHOWN]
    title = f"\n{len(users)} of the {len(lists):,} lists read back from {running.settings.lists}"
    show_table(lists_table((lists[user] for user in users), title))


def _stay(running: Demo) -> None:
    settings = running.settings
    err.print(
        f"The dashboard is at {running.dashboard}\n"
        "Still running; Ctrl-C stops it. In another shell, try:\n"
        f"  export STREAM_KAFKA={settings.kafka} STREAM_REDIS={settings.redis.get_secret_value()}\n"
        "  signal-stream status"
    )
    signal.pause()
