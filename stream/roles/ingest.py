"""Ingest: from the events topic to counts in Redis, each record exactly once."""

import logging
import threading
import time
from contextlib import closing

from stream.broker.dead_letters import DeadLetters
from stream.broker.source import Fetched, PositionLostError, Source
from stream.broker.topics import Topics
from stream.events.batch import Batch
from stream.events.decode import decode
from stream.events.reader import Reader
from stream.roles.resume import resume
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.counting import Ledger, MarksMovedError
from stream.store.format import open_store

log = logging.getLogger(__name__)

# With no records to count, the marks are still checked this often, or a rollback would go unseen.
_CHECK_EVERY = 1.0


def ingest(store: Store, topics: Topics, stop: threading.Event) -> None:
    """Count records until `stop` is set. Safe to end at any instant, and to run in many copies."""
    # A copy that cannot count must not join the group and hold partitions.
    open_store(store)
    with closing(Source(topics)) as source, closing(DeadLetters(store.settings)) as dead_letters:
        while not stop.is_set():
            try:
                open_store(store)
                _follow(store.settings, source, resume(store, topics, source), dead_letters, stop)
            except PositionLostError:
                continue
            except MarksMovedError:
                log.warning("The marks in Redis are not the expected ones. Resuming from them")


def _follow(
    settings: Settings,
    source: Source,
    ledger: Ledger,
    dead_letters: DeadLetters,
    stop: threading.Event,
) -> None:
    checked_at = 0.0
    while not stop.is_set():
        check = time.monotonic() - checked_at >= _CHECK_EVERY
        for fetched in source.poll():
            if check or ledger.moved_by(fetched.spans):
                reader = settings.reader.on_topic(own=fetched.topic == settings.events)
                source.counted(fetched, _count(fetched, reader, ledger, dead_letters).events)
        if check:
            source.commit()
            checked_at = time.monotonic()


def _count(fetched: Fetched, reader: Reader, ledger: Ledger, dead_letters: DeadLetters) -> Batch:
    # 1. Decode.
    batch = decode(fetched.values, fetched.arrived, reader, fetched.stamps)

    # 2. Have the bad records acknowledged, before any mark passes them.
    unread = ledger.unread(fetched.spans)[0]
    rejected = [(fetched.record(row), reason) for row, reason in batch.rejections if unread[row]]
    dead_letters.send(rejected)
    if rejected:
        record, reason = rejected[0]
        place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
        log.warning("Dead-lettered %d records. The first is %s: %s", len(rejected), place, reason)

    # 3. Count, and move the marks in the same step.
    tally = ledger.count(batch, fetched.spans)
    if tally.expired:
        log.warning("%d events are older than the window and were not counted", tally.expired)
    return batch
