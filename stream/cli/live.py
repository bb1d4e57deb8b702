"""`demo --live`: Bluesky's public posts through the demo's service."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from stream.cli.terminal import err, lists_table, show_table
from stream.local.demo import Demo
from stream.roles.feed import feed
from stream.roles.process import keep_running
from stream.settings import Settings

_USERS_SHOWN = 10
_SECONDS_BETWEEN_TABLES = 15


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
