"""Ingest: from the events topic to counts in Redis, each record exactly once."""

import logging
import math
import threading
import time
from contextlib import closing

from stream.broker.controls import Stretch
from stream.broker.dead_letters import DeadLetterWriter
from stream.broker.event_consumer import EventConsumer, Extent, Fetched, PositionLostError
from stream.broker.topics import Topics
from stream.events.batch import Batch
from stream.events.decode import decode
from stream.events.limits import MAX_SECONDS_AHEAD
from stream.events.options import ReadOptions
from stream.events.registry.client import RegistryAwayError
from stream.monitoring.heartbeat import Heartbeat
from stream.offsets import NO_ID, Mark, Partition, Span
from stream.roles.controls import ControlKeeper
from stream.store.connection import Store
from stream.store.counting import Ledger, MarksMovedError
from stream.store.format import open_store
from stream.store.heartbeats import save_heartbeats
from stream.store.state import State

log = logging.getLogger(__name__)

# With no records to count, the marks are still checked this often, or a rollback would go unseen.
_CHECK_EVERY = 1.0
_REGISTRY_PAUSE = 2.5


def ingest(store: Store, topics: Topics, stop: threading.Event, heartbeat: Heartbeat) -> None:
    """Count records until `stop` is set. Safe to end at any instant, and to run in many copies."""
    # A copy that cannot count must not join the group and hold partitions.
    open_store(store)
    with (
        closing(ControlKeeper(store, topics)) as controls,
        closing(EventConsumer(topics)) as source,
        closing(DeadLetterWriter(store.settings)) as dead_letters,
    ):
        while not stop.is_set():
            heartbeat.beat()
            try:
                open_store(store)
                ledger = resume(store, topics, source, controls)
                _follow(store, source, ledger, controls, dead_letters, stop, heartbeat)
            except PositionLostError:
                continue
            except MarksMovedError:
                log.warning("The marks in Redis are not the expected ones. Resuming from them")


def _follow(
    store: Store,
    source: EventConsumer,
    ledger: Ledger,
    controls: ControlKeeper,
    dead_letters: DeadLetterWriter,
    stop: threading.Event,
    heartbeat: Heartbeat,
) -> None:
    settings, checked_at = store.settings, 0.0
    while not stop.is_set():
        heartbeat.beat()
        check = time.monotonic() - checked_at >= _CHECK_EVERY
        for fetched in source.poll():
            if check or ledger.moved_by(fetched.spans):
                options = settings.read_options.on_topic(own=fetched.topic == settings.events)
                try:
                    batch = _count(fetched, options, ledger, controls, dead_letters)
                except RegistryAwayError as error:
                    _wait_for_registry(error, source, fetched.topic, heartbeat)
                    return
                source.counted(fetched, batch.events)
        if check:
            controls.restore()
            source.commit()
            # Not at the first check, or a copy that fails at every start would look alive.
            if checked_at:
                save_heartbeats(store, source.assigned, time.time())
            checked_at = time.monotonic()


def _wait_for_registry(
    error: RegistryAwayError, source: EventConsumer, topic: str, heartbeat: Heartbeat
) -> None:
    """Only this topic waits, so that controls still take effect. Resume from the marks after it."""
    source.pause(topic, _REGISTRY_PAUSE)
    heartbeat.note_outage(error, lasting=2 * _REGISTRY_PAUSE)
    log.warning("%s %s waits, and is tried again shortly", error, topic)


def _count(
    fetched: Fetched,
    options: ReadOptions,
    ledger: Ledger,
    controls: ControlKeeper,
    dead_letters: DeadLetterWriter,
) -> Batch:
    # 1. Decode.
    batch = decode(fetched.values, fetched.arrived, options, fetched.stamps)
    batch = controls.identify(batch, fetched)

    # 2. Have the controls and the bad records acknowledged, before any mark passes them.
    unread = ledger.unread(fetched.spans)[0]
    rejected = [(fetched.record(row), reason) for row, reason in batch.rejections if unread[row]]
    markers = controls.save(batch, (Stretch.of(record) for record, _ in rejected))
    dead_letters.send(rejected)
    if rejected:
        record, reason = rejected[0]
        place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
        log.warning("Dead-lettered %d records. The first is %s: %s", len(rejected), place, reason)

    # 3. Count, and move the marks in the same step.
    tally = ledger.count(batch, fetched.spans, markers=markers)
    if markers:
        controls.restore()  # which a refresh waits for
    if tally.expired:
        log.warning("%d events are older than the window and were not counted", tally.expired)
    return batch


def resume(store: Store, topics: Topics, source: EventConsumer, controls: ControlKeeper) -> Ledger:
    """Restore the controls, and seek each assigned partition to the lowest of its marks."""
    # Marks first: one that is past an end read later shows a real loss, and not a race.
    state = controls.resume()
    extents = source.extents()
    ledger = Ledger(store, state)
    remade = _remade_without_ids(state, topics, extents)
    for partition, extent in extents.items():
        mark = state.shards[0].marks.get(partition)
        if partition in remade:
            start = Span.empty(Mark(extent.end.topic_id, 0))
            ledger.count(Batch(), {partition: start}, rewind=True)
        if partition in remade or (mark and mark.topic_id not in (extent.end.topic_id, NO_ID)):
            log.warning("%s was made again. Reading it from its beginning", partition)
        offsets = state.offsets(partition, extent.end.topic_id)
        if max(offsets) > extent.end.offset:
            log.error("Kafka lost the end of %s, which had been counted. Going on", partition)
            ledger.count(Batch(), {partition: Span.empty(extent.end)}, rewind=True)
        if min(offsets) < extent.start:
            _skip_to_start(ledger, state, topics, partition, extent)
    # In one step with the controls' marks, so that any Redis without the controls fails the next.
    ends = controls.read_to | {p: extent.end for p, extent in extents.items()}
    ledger.count(Batch(), {p: Span.empty(end._replace(offset=0)) for p, end in ends.items()})
    source.seek({p: min(state.offsets(p, extent.end.topic_id)) for p, extent in extents.items()})
    return ledger


def _remade_without_ids(
    state: State, topics: Topics, extents: dict[Partition, Extent]
) -> set[Partition]:
    """Of the partitions whose marks have no id, those of a topic that has been made again.

    Such a topic has lost the group's offsets, and ends before one of its marks.
    """
    marks = {p: m for shard in state.shards for p, m in shard.marks.items() if m.topic_id == NO_ID}
    doubtful = {p for p, extent in extents.items() if p in marks and not extent.read_range}
    ends = {
        partition: end.offset
        for topic in {p.topic for p in doubtful}
        for partition, end in topics.ends(topic, "read_uncommitted").items()
    }
    shorter = {p.topic for p, mark in marks.items() if mark.offset > ends.get(p, 0)}
    return {partition for partition in doubtful if partition.topic in shorter}


def _skip_to_start(
    ledger: Ledger, state: State, topics: Topics, partition: Partition, extent: Extent
) -> None:
    """Kafka has deleted records that some shard has not counted."""
    offsets, read_range = state.offsets(partition, extent.end.topic_id), extent.read_range
    known = read_range is not None or partition in state.shards[0].marks
    read_to = max(offsets[0], read_range.end if read_range else 0)
    missed = max(extent.start - read_to, 0) if known else 0

    # No deleted event can be much newer than the first record that is left.
    newest = (topics.oldest_time(partition) or time.time()) + MAX_SECONDS_AHEAD
    latest = {}
    if not known:
        latest["trimmed"] = math.ceil(newest)
    elif read_range and min(read_range.end, extent.start) > max(read_range.first, min(offsets)):
        # The group has read some of them, so Redis has lost their counts.
        latest["gap"] = math.ceil(newest if missed else min(newest, read_range.newest + 1))
    start = Span.empty(Mark(extent.end.topic_id, extent.start))
    ledger.count(Batch(), {partition: start}, missed=missed, latest=latest)
    if missed:
        log.error(
            "Kafka no longer holds offsets %d to %d of %s, which were never read. Going on",
            read_to,
            extent.start - 1,
            partition,
        )
