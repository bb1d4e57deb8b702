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
from stream.store.lease import read_leader, read_progress
from stream.store.state import OUTCOMES, State, read_state
from stream.timeline.clock import WITNESSES
from stream.timeline.progress import Progress, Refreshed
from stream.timeline.schedule import Ends
from stream.timeline.window import rfc3339


class NextClose(BaseModel):
    window_end: str | None
    # How much further the stream's time has to go.
    seconds: float | None
    waiting_for: str


class Status(BaseModel):
    name: str
    # None while Kafka cannot be asked.
    lag: int | None
    lag_by_partition: dict[str, int]
    records: dict[str, int]
    # Offsets that Kafka deleted before they were read.
    missed: int
    stream_time: str | None
    stream_delay_seconds: float | None
    next_close: NextClose
    # What a refresh that is due is waiting for.
    held_back: str | None
    last_refresh: Refreshed | None
    # The lists take in every record written before this Unix time.
    current_at: float | None
    # Since then, or since the last refresh if that is later.
    lists_age_seconds: float | None
    leader: str | None
    sealed_components: int
    redis_memory_bytes: int | None


class Stored(NamedTuple):
    """Redis's part of the status."""

    state: State
    progress: Progress
    leader: str | None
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
    return Stored(read_state(store), read_progress(store), read_leader(store), memory)


def status_of(settings: Settings, stored: Stored, inputs: Inputs | None) -> Status:
    state, progress, leader, memory = stored
    lag, stream_time = inputs.lag(state) if inputs else {}, progress.clock.time
    fresh_at = max(progress.current_at, progress.refreshed_at)
    return Status(
        name=settings.name,
        lag=sum(lag.values()) if inputs else None,
        lag_by_partition={str(partition): behind for partition, behind in sorted(lag.items())},
        records={outcome: state.total(outcome) for outcome in OUTCOMES},
        missed=state.total("missed"),
        stream_time=None if stream_time is None else rfc3339(stream_time),
        stream_delay_seconds=None if stream_time is None else time.time() - stream_time,
        next_close=_next_close(settings, progress, leader, sum(lag.values())),
        held_back=progress.held_back if leader else None,
        last_refresh=progress.last,
        current_at=progress.current_at or None,
        lists_age_seconds=time.time() - fresh_at if fresh_at else None,
        leader=leader,
        sealed_components=state.total("components"),
        redis_memory_bytes=memory,
    )


def _next_close(settings: Settings, progress: Progress, leader: str | None, lag: int) -> NextClose:
    no_leader = "a leader: no copy of refresh is running" if leader is None else None
    open_interval = progress.clock.open_interval(settings.interval, settings.grace)
    if open_interval is None or progress.clock.time is None:
        first = "ingest to read the first event" if lag else "the first event"
        return NextClose(window_end=None, seconds=None, waiting_for=no_leader or first)

    if open_interval != progress.closed:
        end, seconds, usual = open_interval * settings.interval, 0.0, "the refresh under way"
    else:
        end = (open_interval + 1) * settings.interval
        seconds = end + settings.grace - progress.clock.time
        usual = (
            f"the stream's time to pass {rfc3339(end + settings.grace)}, by {WITNESSES} later "
            f"events or by the wall clock after {spell_duration(settings.idle)} of silence"
        )
    waiting_for = no_leader or progress.held_back or usual
    return NextClose(window_end=rfc3339(end), seconds=seconds, waiting_for=waiting_for)
