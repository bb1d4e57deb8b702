"""What `demo` shows of the simulated feed, of a file, or of Bluesky's public posts."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import Any

from rich.text import Text

from stream.broker.catalogue.writer import send_entries
from stream.broker.writer import send_chunks
from stream.cli.terminal import err, lists_table, out, plain, show_table, table
from stream.events.catalogue.entries import entry_of
from stream.events.files.chunk import Chunk
from stream.local.demo import Demo
from stream.local.sample_feed import (
    BREAKING,
    FEATURED,
    ONLOOKERS,
    START,
    breaking_reads,
    sample_catalogue,
    sample_feed,
)
from stream.roles.feed import feed
from stream.roles.supervisor import keep_running
from stream.settings import Settings

_USERS_SHOWN = 10
_SECONDS_A_WEEK = 2.0
_SECONDS_BETWEEN_TABLES = 15


def play_file(running: Demo, chunks: Iterable[Chunk]) -> None:
    sent = send_chunks(running.settings, chunks)
    err.print(f"Sent {sent:,} records to {running.settings.events}.")
    _show_lists(running, running.wait_for_lists(quiet=True), [])


def play_sample(running: Demo) -> None:
    out.print("\nA simulated news feed: its users and stories are made up. Watch these users:")
    for user, shift in FEATURED.items():
        out.print(Text.assemble("  ", (user, "bold"), f": {shift}"))
    lists: dict[str, Any] = {}
    send_entries(running.settings, map(entry_of, sample_catalogue()))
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
    _play_breaking_story(running)


def _play_breaking_story(running: Demo) -> None:
    item, readers = BREAKING["item"], 0
    title = f'\n"{BREAKING["title"]}" breaks. Its place among the stories offered, as it is read'
    shown = table("minute", "readers", "a new reader", *ONLOOKERS, title=title)
    send_entries(running.settings, [entry_of(BREAKING)])
    running.ask("items/signal", item=item)  # it has no answer until the record has arrived
    for minutes, clicks in [(0, []), *breaking_reads()]:
        if clicks:
            send_chunks(running.settings, [Chunk.of_events(clicks)])
            running.wait_for_ingest()
        readers += len(clicks)
        places = [_place(running, user, item) for user in ("new-reader", *ONLOOKERS)]
        shown.add_row(str(minutes), str(readers), *places)
    show_table(shown)


def _place(running: Demo, user: str, item: str) -> Text:
    offered = [entry["item"] for entry in running.ask(f"users/{user}/recommendations")["items"]]
    if item not in offered:
        return plain("not offered", "dim")
    return plain(str(offered.index(item) + 1), "green" if offered[0] == item else "")


def _week(event: dict[str, Any]) -> int:
    return (START.fromisoformat(event["time"]) - START).days // 7


def _nearest(lists: dict[str, Any], user: str) -> list[str]:
    return [entry["user"] for entry in lists[user]["similar"][:3]] if user in lists else []


def _show_lists(running: Demo, lists: dict[str, Any], featured: list[str]) -> None:
    users = [user for user in featured if user in lists]
    users = users or list(lists)[:: max(len(lists) // _USERS_SHOWN, 1)][:_USERS_SHOWN]
    title = f"\n{len(users)} of the {len(lists):,} lists read back from {running.settings.lists}"
    show_table(lists_table((lists[user] for user in users), title))


def live_settings(settings: Settings) -> Settings:
    """Intervals short enough to watch, unless the user has chosen."""
    brisk = {"interval": 60, "grace": 5.0}
    chosen = settings.model_fields_set
    return settings.model_copy(update={k: v for k, v in brisk.items() if k not in chosen})


def play_live(running: Demo, *, keep: bool) -> None:
    """Show the lists as they change: until interrupted if `keep`, and otherwise once."""
    settings, stop = running.settings, threading.Event()
    err.print("Following Bluesky. Users are compared by hashtags, mentions and cashtags.")
    with ThreadPoolExecutor(1) as pool:
        role = partial(feed, topic=settings.events)
        feeding = pool.submit(keep_running, role, settings, stop)
        try:
            while not feeding.done():
                lists = running.wait_for_lists(quiet=False)
                if best := _most_alike(lists):
                    title = f"\n{time.strftime('%H:%M:%S')}: the closest of {len(lists):,} lists"
                    show_table(lists_table(best, title))
                    if not keep:
                        return
                stop.wait(_SECONDS_BETWEEN_TABLES if best else 1)
            feeding.result()
        finally:
            stop.set()


def _most_alike(lists: dict[str, Any]) -> list[Any]:
    """Two users with one hashtag each score 1, so those who share more concepts come first."""

    def closeness(message: Any) -> tuple[int, float]:
        nearest = message["similar"][0]
        return len(nearest["because"]), nearest["score"]

    alike = (message for message in lists.values() if message["similar"])
    return sorted(alike, key=closeness, reverse=True)[:_USERS_SHOWN]
