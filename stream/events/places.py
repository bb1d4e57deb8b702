"""Ids for events that have none, made from where their record is in Kafka.

A refused record can come back twice: resent as a dead letter, and read again when Redis is rebuilt.
Both copies get these ids, so they count once.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from stream.events.batch import FIELDS, Batch, filled, lengths
from stream.events.normalise import events_of


def id_at(record: Any, number: int = 0) -> str:
    """For a record's event of that number. The timestamp tells a topic from one made again."""
    place = f"{record.topic} {record.partition} {record.offset} {record.timestamp} {number}"
    return xxh3_128_hexdigest(place.encode())


def identified(batch: Batch, record: Callable[[int], Any | None]) -> Batch:
    """With an id for each event that lacks one, where `record` gives the record of its row."""
    fields = batch.accepted
    is_event = ~filled(fields["control"])
    lacking = np.flatnonzero(is_event & (lengths(fields["id"]) == 0))
    if not len(lacking):
        return batch
    ids, met = fields["id"].to_pylist(), Counter[int]()
    for place, row in zip(lacking.tolist(), fields["row"].take(lacking).to_pylist(), strict=True):
        if origin := record(row):
            ids[place] = id_at(origin, met[row])
            met[row] += 1
    verbatim = fields["verbatim"].fill_null(False).to_numpy(False, writable=True)
    verbatim[lacking] = False
    columns = {"id": pa.array(ids, pa.string()), "verbatim": pa.array(verbatim)}
    fields = pa.record_batch([columns.get(name, fields[name]) for name in FIELDS.names], FIELDS)
    return replace(batch, accepted=fields, events=events_of(fields.filter(is_event)))
