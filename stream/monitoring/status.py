"""How the service is doing, read from Kafka and Redis alone, so that any process can tell."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from stream.broker.topics import Topics
from stream.offsets import Partition
from stream.settings import Settings
from stream.settings.values import spell_duration
from stream.store.connection import Store
from stream.store.format import check_format, server_info
from stream.store.heartbeats import read_heartbeats
from stream.store.lease import read_leader, read_progress
from stream.store.state import OUTCOMES, State, read_state
from stream.timeline.expiry import Totals
from stream.timeline.progress import CatalogueSize, Progress, Refreshed
from stream.timeline.schedule import Ends
from stream.timeline.window import rfc3339
from stream.timeline.witnesses import QUORUM

# Another copy of ingest takes over a silent one's partitions after one --lease.
_LEASES_OF_SILENCE = 3


class NextClose(BaseModel):
    window_end: str | None
    # How much further the stream's time has to go.
    seconds: float | None
    waiting_for: str
    # Whether it waits for something other than time.
    blocked: bool


class NextRefresh(BaseModel):
    """The next one between closes. It needs a new event, and a close may come first."""

    preview: bool
    not_before: float
    # When it fell due, if it has.
    due_since: float | None


class Status(BaseModel):
    name: str
    # The Unix time of this status, by the clock of the process that read it.
    as_of: float
    # None while Kafka cannot be asked.
    lag: int | None
    lag_by_partition: dict[str, int]
    # Those that no copy of ingest reads, and the longest that one of them has gone unread.
    stopped_partitions: list[str]
    ingest_silence_seconds: float | None
    records: dict[str, int]
    # Events lately refused as older than `kept_from`, unless they are only stragglers.
    too_old: int
    kept_from: str | None
    # Offsets that Kafka deleted before they were read.
    missed: int
    stream_time: str | None
    stream_delay_seconds: float | None
    next_close: NextClose
    next_refresh: NextRefresh
    # What a refresh that is due is waiting for.
    held_back: str | None
    last_refresh: Refreshed | None
    # The lists take in every record written before this Unix time.
    current_at: float | None
    # Since then, or since the last refresh if that is later.
    lists_age_seconds: float | None
    # The later of `current_at` and the start of the last refresh.
    lists_as_of: float | None
    leader: str | None
    # As the leader last read it.
    catalogue: CatalogueSize
    sealed_components: int
    redis_memory_bytes: int | None


class Stored(NamedTuple):
    """Redis's part of the status."""

    state: State
    progress: Progress
    leader: str | None
    heartbeats: Mapping[str, float]
    memory: int | None


class Inputs(NamedTuple):
    """Kafka's part of it."""

    starts: Mapping[Partition, int]
    ends: Ends

    def lag(self, state: State) -> dict[Partition, int]:
        """What Kafka has deleted is not waiting to be read."""
        return {
            partition: min(behind, self.ends[partition].offset - self.starts.get(partition, 0))
            for partition, behind in state.lag(self.ends).items()
        }


def read_status(store: Store, topics: Topics) -> Status:
    check_format(store)
    inputs = read_inputs(topics) if topics.find(store.settings.events) else Inputs({}, {})
    return status_of(store.settings, read_stored(store), inputs)


def read_inputs(topics: Topics) -> Inputs:
    starts = {
        p: start for name in topics.settings.inputs for p, start in topics.starts(name).items()
    }
    return Inputs(starts, topics.input_ends())


def read_stored(store: Store) -> Stored:
    memory = server_info(store).get("used_memory")
    memory = memory if isinstance(memory, int) else None
    state, progress = read_state(store), read_progress(store)
    return Stored(state, progress, read_leader(store), read_heartbeats(store), memory)


def kept_from(state: State, settings: Settings) -> int:
    """The Unix time before which an event is too old to be counted, or 0."""
    return max(shard["oldest"] for shard in state.shards) * settings.interval


def status_of(settings: Settings, stored: Stored, inputs: Inputs | None) -> Status:
    """`inputs` is None while Kafka cannot be asked."""
    state, progress, leader, heartbeats, memory = stored
    now, stream_time, oldest = time.time(), progress.clock.time, kept_from(state, settings)
    lag = {str(p): behind for p, behind in sorted(inputs.lag(state).items())} if inputs else {}
    stopped = _stopped(lag, heartbeats, now - _LEASES_OF_SILENCE * settings.lease)
    read_at = min((heartbeats[p] for p in stopped if p in heartbeats), default=None)
    fresh_at = max(progress.current_at, progress.refreshed_at)
    took = sum(progress.last.stages.values()) if progress.last else 0
    obstacle = _obstacle(inputs, leader, stopped)
    return Status(
        name=settings.name,
        as_of=now,
        lag=sum(lag.values()) if inputs else None,
        lag_by_partition=lag,
        stopped_partitions=stopped,
        ingest_silence_seconds=read_at and now - read_at,
        records={outcome: state.total(outcome) for outcome in OUTCOMES},
        too_old=Totals(state.total("counted"), state.total("expired")).too_old(progress.usual),
        kept_from=rfc3339(oldest) if oldest else None,
        missed=state.total("missed"),
        stream_time=None if stream_time is None else rfc3339(stream_time),
        stream_delay_seconds=None if stream_time is None else now - stream_time,
        next_close=_next_close(settings, progress, obstacle, sum(lag.values())),
        next_refresh=NextRefresh(
            preview=settings.preview,
            not_before=progress.next_refresh_at,
            due_since=progress.due_since if leader else None,
        ),
        held_back=progress.held_back if leader else None,
        last_refresh=progress.last,
        current_at=progress.current_at or None,
        lists_age_seconds=now - fresh_at if fresh_at else None,
        lists_as_of=max(progress.current_at, progress.refreshed_at - took) or None,
        leader=leader,
        catalogue=progress.catalogue,
        sealed_components=state.total("components"),
        redis_memory_bytes=memory,
    )


def _stopped(lag: Mapping[str, int], heartbeats: Mapping[str, float], since: float) -> list[str]:
    """A running ingest takes minutes to notice a new partition, which is harmless while empty."""
    silent = [partition for partition in lag if heartbeats.get(partition, 0) < since]
    return silent if len(silent) == len(lag) else [p for p in silent if lag[p] or p in heartbeats]


def _obstacle(inputs: Inputs | None, leader: str | None, stopped: list[str]) -> str | None:
    """What keeps the stream's time from moving."""
    if inputs is None:
        return "Kafka to answer"
    if leader is None:
        return "a leader: no copy of refresh is running"
    return "ingest, which is not reading" if stopped else None


def _next_close(
    settings: Settings, progress: Progress, obstacle: str | None, lag: int
) -> NextClose:
    open_interval = progress.clock.open_interval(settings.interval, settings.grace)
    if open_interval is None or progress.clock.time is None:
        end, seconds = None, None
        usual = "ingest to read the first event" if lag else "the first event"
    elif open_interval != progress.closed:
        end, seconds = open_interval * settings.interval, 0.0
        usual = progress.held_back or "the refresh under way"
    else:
        end = (open_interval + 1) * settings.interval
        seconds = end + settings.grace - progress.clock.time
        usual = progress.held_back or (
            f"the stream's time to pass {rfc3339(end + settings.grace)}, by {QUORUM} later "
            "events of several users, or by the wall clock after "
            f"{spell_duration(settings.idle)} of silence"
        )
    return NextClose(
        window_end=None if end is None else rfc3339(end),
        seconds=seconds,
        waiting_for=obstacle or usual,
        blocked=obstacle is not None,
    )
