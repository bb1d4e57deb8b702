"""What is wrong with the service. `status`, the API, the dashboard and the alerts all ask here."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self, get_args

from pydantic import BaseModel

from stream.monitoring.status import Status

type Kind = Literal[
    "server_down",
    "not_ready",
    "no_leader",
    "ingest_stopped",
    "held_back",
    "lists_stale",
    "too_old",
    "offsets_missed",
    "mostly_refused",
]
KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
_ERRORS: tuple[Kind, ...] = ("server_down", "not_ready", "no_leader", "ingest_stopped")

# `reset` alone would read the newer events again, and they would move the window back.
HOW_TO_PLAY_OLDER = (
    "The window never goes back. To play older data in place of the present data, stop the "
    "service, run `signal-stream reset --events`, start it, and send the older data again."
)

# Every refresh waits a moment for ingest.
_USUAL_WAIT = 10
_OVERDUE = 600
_PARTITIONS_NAMED = 3


class Problem(BaseModel):
    level: Literal["error", "warning"]
    kind: Kind
    message: str

    @classmethod
    def of(cls, kind: Kind, message: str) -> Self:
        return cls(level="error" if kind in _ERRORS else "warning", kind=kind, message=message)


class Diagnosis(BaseModel):
    # False if any problem is an error.
    healthy: bool
    problems: list[Problem]


def diagnose(status: Status | None, known: Iterable[Problem] = ()) -> Diagnosis:
    """The `known` problems and those that the status shows, errors first."""
    found = [*known, *(Problem.of(*one) for one in (_problems(status) if status else ()))]
    return Diagnosis(healthy=all(one.level != "error" for one in found), problems=found)


def _problems(status: Status) -> Iterator[tuple[Kind, str]]:
    # Without Kafka a running copy gives up the lease, and the outage is the thing to mend.
    if not status.leader and status.lag is not None:
        yield "no_leader", "No copy of refresh is leading, so no lists are published."
    if status.stopped_partitions:
        yield "ingest_stopped", _ingest_stopped(status)
    if status.held_back and status.as_of - (status.next_refresh.due_since or 0) > _USUAL_WAIT:
        behind = f" ({status.lag:,} offsets)" if status.lag else ""
        yield "held_back", f"A refresh is due, and waits for {status.held_back}{behind}."
    if _stale(status):
        minutes = (status.lists_age_seconds or 0) / 60
        yield "lists_stale", f"The lists were last brought up to date {minutes:,.0f} minutes ago."
    if status.too_old:
        yield "too_old", f"{too_old(status.too_old, status.kept_from)} {HOW_TO_PLAY_OLDER}"
    if missed := status.missed:
        yield "offsets_missed", f"{missed:,} offsets left Kafka's retention before they were read."
    if status.records["dead_lettered"] > status.records["counted"]:
        yield "mostly_refused", "More records have been dead-lettered than counted."


def too_old(events: int, kept_from: str | None) -> str:
    many = "1 event is" if events == 1 else f"{events:,} events are"
    return f"{many} older than the window, which begins at {kept_from}, and cannot be counted."


def _ingest_stopped(status: Status) -> str:
    stopped, silence = status.stopped_partitions, status.ingest_silence_seconds
    where = "the input"
    if len(stopped) < len(status.lag_by_partition):
        where = ", ".join(stopped[:_PARTITIONS_NAMED])
        where += " and others" if len(stopped) > _PARTITIONS_NAMED else ""
    since = "yet" if silence is None else f"for {silence:,.0f} s"
    unread = sum(status.lag_by_partition[partition] for partition in stopped)
    waiting = "1 offset waits" if unread == 1 else f"{unread:,} offsets wait"
    return (
        f"No copy of ingest has read {where} {since}, and {waiting}. "
        "Start ingest, or restart it if it hangs."
    )


def _stale(status: Status) -> bool:
    """Well past the time for a refresh, given that a slow one is followed by a long rest."""
    if status.lists_age_seconds is None:
        return False
    took = sum(status.last_refresh.stages.values()) if status.last_refresh else 0
    overdue = min(status.lists_age_seconds, status.as_of - status.next_refresh.not_before)
    return overdue > _OVERDUE + 10 * took
