"""Finding where ingest goes on, and noting what was lost if the input no longer has that place."""

import logging
import math
import time

from stream.broker.source import Extent, Source
from stream.broker.topics import Topics
from stream.events.batch import Batch
from stream.events.schema import MAX_SECONDS_AHEAD
from stream.offsets import Mark, Partition, Span
from stream.store.connection import Store
from stream.store.counting import Ledger
from stream.store.state import State, read_state

log = logging.getLogger(__name__)


def resume(store: Store, topics: Topics, source: Source) -> Ledger:
    """Seek each assigned partition to the lowest of its marks."""
    # Marks first: one that is past an end read later shows a real loss, and not a race.
    state = read_state(store)
    extents = source.extents()
    ledger = Ledger(store, state)
    for partition, extent in extents.items():
        mark = state.shards[0].marks.get(partition)
        if mark and mark.topic_id != extent.end.topic_id:
            log.warning("%s was made again. Reading it from its beginning", partition)
        offsets = state.offsets(partition, extent.end.topic_id)
        if max(offsets) > extent.end.offset:
            log.error("Kafka lost the end of %s, which had been counted. Going on", partition)
            ledger.count(Batch(), {partition: Span.empty(extent.end)}, rewind=True)
        if min(offsets) < extent.start:
            _skip_to_start(ledger, state, topics, partition, extent)
    source.seek({p: min(state.offsets(p, extent.end.topic_id)) for p, extent in extents.items()})
    return ledger


def _skip_to_start(
    ledger: Ledger, state: State, topics: Topics, partition: Partition, extent: Extent
) -> None:
    """Kafka has deleted records that some shard has not counted."""
    offsets, trail = state.offsets(partition, extent.end.topic_id), extent.trail
    known = trail is not None or partition in state.shards[0].marks
    read_to = max(offsets[0], trail.end if trail else 0)
    missed = max(extent.start - read_to, 0) if known else 0

    # No deleted event can be much newer than the first record that is left.
    newest = (topics.oldest_time(partition) or time.time()) + MAX_SECONDS_AHEAD
    latest = {}
    if not known:
        latest["trimmed"] = math.ceil(newest)
    elif trail and min(trail.end, extent.start) > max(trail.first, min(offsets)):
        # The group has read some of them, so Redis has lost their counts.
        latest["gap"] = math.ceil(newest if missed else min(newest, trail.newest + 1))
    start = Span.empty(Mark(extent.end.topic_id, extent.start))
    ledger.count(Batch(), {partition: start}, missed=missed, latest=latest)
    if missed:
        log.error(
            "Kafka no longer holds offsets %d to %d of %s, which were never read. Going on",
            read_to,
            extent.start - 1,
            partition,
        )
