"""How the service is doing, read from Kafka and Redis alone, so that any process can tell."""

import time

from pydantic import BaseModel

from stream.broker.topics import Topics
from stream.pipeline.clock import WITNESSES
from stream.pipeline.progress import Progress, Refreshed
from stream.pipeline.window import rfc3339
from stream.settings import Settings
from stream.settings.values import spell_duration
from stream.store.connection import Store
from stream.store.format import check_format, server_info
from stream.store.lease import read_leader, read_progress
from stream.store.state import OUTCOMES, read_state


class NextClose(BaseModel):
    window_end: str | None
    # How much further the stream's time has to go.
    seconds: float | None
    waiting_for: str


class Status(BaseModel):
    name: str
    lag: int
    lag_by_partition: dict[str, int]
    records: dict[str, int]
    # Offsets that Kafka deleted before they were read.
    missed: int
    stream_time: str | None
    stream_delay_seconds: float | None
    next_close: NextClose
    last_refresh: Refreshed | None
    # The lists take in every record written before this Unix time.
    current_at: float | None
    leader: str | None
    sealed_components: int
    redis_memory_bytes: int | None


def read_status(store: Store, topics: Topics) -> Status:
    settings = store.settings
    check_format(store)
    ends = topics.input_ends() if topics.find(settings.events) else {}
    state, progress, leader = read_state(store), read_progress(store), read_leader(store)
    lag, stream_time = state.lag(ends), progress.clock.time
    memory = server_info(store).get("used_memory")
    return Status(
        name=settings.name,
        lag=sum(lag.values()),
        lag_by_partition={str(partition): behind for partition, behind in sorted(lag.items())},
        records={outcome: state.total(outcome) for outcome in OUTCOMES},
        missed=state.total("missed"),
        stream_time=None if stream_time is None else rfc3339(stream_time),
        stream_delay_seconds=None if stream_time is None else time.time() - stream_time,
        next_close=_next_close(settings, progress, leader, sum(lag.values())),
        last_refresh=progress.last,
        current_at=progress.current_at or None,
        leader=leader,
        sealed_components=state.total("components"),
        redis_memory_bytes=memory if isinstance(memory, int) else None,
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
