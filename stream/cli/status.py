"""The `status` command."""

from contextlib import closing
from typing import TYPE_CHECKING

from rich.filesize import decimal
from rich.table import Table

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import plain, print_json, show_table
from stream.settings import Settings
from stream.settings.sections import Servers
from stream.timeline.window import rfc3339

if TYPE_CHECKING:
    from stream.monitoring.status import Status

_COLOURS = {"warning": "yellow", "error": "red"}


@with_settings(Servers)
def status(settings: Settings, as_json: AsJson = False) -> None:
    """Fails only if Kafka or Redis cannot be used."""
    from stream.broker.topics import Topics
    from stream.monitoring.problems import diagnose
    from stream.monitoring.status import read_status
    from stream.store.connection import Store
    from stream.store.format import as_stored

    with closing(Store(settings)) as store:
        settings = as_stored(store)
    with closing(Store(settings)) as store, closing(Topics(settings)) as topics:
        found = read_status(store, topics)
    diagnosis = diagnose(found)
    if as_json:
        print_json(diagnosis.model_dump() | found.model_dump())
        return
    grid = Table.grid(padding=(0, 2))
    health = "needs attention" if diagnosis.healthy else "not healthy"
    grid.add_row(plain("health", "bold"), plain(health if diagnosis.problems else "healthy"))
    for problem in diagnosis.problems:
        grid.add_row(plain(problem.level, _COLOURS[problem.level]), plain(problem.message))
    for label, text in _lines(found).items():
        grid.add_row(plain(label, "bold"), plain(text))
    show_table(grid)


def _lines(found: Status) -> dict[str, str]:
    behind = [f"{name}: {lag:,}" for name, lag in found.lag_by_partition.items() if lag]
    records = [f"{n:,} {name.replace('_', '-')}" for name, n in found.records.items() if n]
    close, memory = found.next_close, found.redis_memory_bytes
    return {
        "lag": f"{found.lag:,} offsets" + (f" ({', '.join(behind)})" if behind else ""),
        "records": ", ".join(records) or "none yet",
        "stream time": found.stream_time or "not started",
        "next close": f"{close.window_end or 'the first'}, waiting for {close.waiting_for}",
        "next preview" if found.next_refresh.preview else "next refresh": _next_refresh(found),
        "last refresh": _last_refresh(found),
        "lists as of": rfc3339(found.lists_as_of) if found.lists_as_of else "no lists yet",
        "catalogue": _catalogue(found),
        "leader": found.leader or "none",
        "Redis memory": "withheld" if memory is None else decimal(memory),
    }


def _catalogue(found: Status) -> str:
    size = found.catalogue
    numbers = size.model_dump(exclude={"reasons"})
    text = ", ".join(f"{n:,} {name}" for name, n in numbers.items() if n) or "none"
    return "; ".join([text, *(f"{reason} ({n:,})" for reason, n in size.reasons.items())])


def _next_refresh(found: Status) -> str:
    refresh = found.next_refresh
    if found.next_close.blocked:
        return f"waiting for {found.next_close.waiting_for}"
    if refresh.due_since:
        return f"due since {rfc3339(refresh.due_since)}"
    if refresh.not_before > found.as_of:
        return f"at {rfc3339(refresh.not_before)}, if there are new events"
    return "with the next event"


def _last_refresh(found: Status) -> str:
    if not (last := found.last_refresh):
        return "none yet"
    return (
        f"{found.as_of - last.finished_at:,.0f} s ago: revision {last.revision}, "
        f"{'final' if last.final else 'preview'}, window ending {last.window_end}, "
        f"{last.lists:,} lists of {last.users:,} users in {sum(last.stages.values()):.1f} s"
    )
