"""`status`: how the service is doing."""

import time
from contextlib import closing
from typing import TYPE_CHECKING

from rich.filesize import decimal
from rich.table import Table

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import plain, show_table
from stream.settings import Settings
from stream.settings.service import Servers

if TYPE_CHECKING:
    from stream.roles.status import Status


@with_settings(Servers)
def status(settings: Settings, as_json: AsJson = False) -> None:
    """Fails only if Kafka or Redis cannot be used."""
    from stream.broker.topics import Topics
    from stream.roles.status import read_status
    from stream.store.connection import Store
    from stream.store.format import as_stored

    with closing(Store(settings)) as store:
        settings = as_stored(store)
    with closing(Store(settings)) as store, closing(Topics(settings)) as topics:
        found = read_status(store, topics)
    if as_json:
        print(found.model_dump_json())
        return
    grid = Table.grid(padding=(0, 2))
    for label, text in _lines(found).items():
        grid.add_row(plain(label, "bold"), plain(text))
    show_table(grid)


def _lines(found: "Status") -> dict[str, str]:
    behind = [f"{name}: {lag:,}" for name, lag in found.lag_by_partition.items() if lag]
    records = [f"{n:,} {name.replace('_', '-')}" for name, n in found.records.items() if n]
    close, last, memory = found.next_close, found.last_refresh, found.redis_memory_bytes
    lines = {
        "lag": f"{found.lag:,} offsets" + (f" ({', '.join(behind)})" if behind else ""),
        "records": ", ".join(records) or "none yet",
        "stream time": found.stream_time or "not started",
        "next close": f"{close.window_end or 'the first'}, waiting for {close.waiting_for}",
        "last refresh": "none yet",
        "leader": found.leader or "none",
        "Redis memory": "withheld" if memory is None else decimal(memory),
    }
    if last:
        lines["last refresh"] = (
            f"{time.time() - last.finished_at:,.0f} s ago: revision {last.revision}, "
            f"{'final' if last.final else 'preview'}, window ending {last.window_end}, "
            f"{last.lists:,} lists of {last.users:,} users in {sum(last.stages.values()):.1f} s"
        )
    if found.missed:
        lines["missed"] = f"{found.missed:,} offsets left Kafka's retention before they were read"
    return lines
