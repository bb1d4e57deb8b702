"""Getting controls onto their topic before what else holds them is given up."""

from contextlib import closing
from itertools import batched

import numpy as np

from stream.broker.controls import ControlWriter
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.events.controls import markers_of
from stream.events.decode import decode
from stream.store.connection import Store
from stream.store.format import as_stored, read_stamp
from stream.store.markers import read_markers
from stream.store.old_links import carry_hides
from stream.store.state import read_state

_RECORDS_AT_ONCE = 200  # of up to 1 MiB


def keep_stored_controls(store: Store, topics: Topics) -> None:
    """Those in Redis, whatever settings the store was made with."""
    topics.create_missing([store.settings.controls])
    with closing(Store(as_stored(store))) as stored, closing(ControlWriter(store.settings)) as kept:
        if read_stamp(stored).get("format") == 1:
            carry_hides(stored)
        kept.save(read_markers(stored))


def keep_unread_controls(store: Store, topics: Topics) -> None:
    """Those on the events topic that ingest has not come to."""
    settings = store.settings
    with closing(Store(as_stored(store))) as stored:
        state = read_state(stored)
    ends, options = topics.ends(settings.events), settings.read_options.on_topic(own=True)
    starts = {p: min(state.offsets(p, end.topic_id)) for p, end in ends.items()}
    with (
        closing(TopicReader(topics, settings.events, starts)) as reader,
        closing(ControlWriter(settings)) as kept,
    ):
        for records in batched(reader.to_end(), _RECORDS_AT_ONCE, strict=False):
            stamps = np.array([record.timestamp for record in records]) / 1000
            batch = decode([record.value for record in records], stamps, options, stamps)
            kept.save(markers_of(batch.controls))
