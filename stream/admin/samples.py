"""What ingest would make of the newest records of a topic, for `check`."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal

import numpy as np

from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.events.decode import decode
from stream.events.options import ReadOptions
from stream.events.records import sound_records

type Level = Literal["ok", "warning", "error"]

_RECORDS = 1000
_BYTES = 32 << 20
_SECONDS = 10
_REASONS = 3


def sample_findings(topics: Topics, topic: str) -> Iterator[tuple[Level, str]]:
    """Raises StreamError if Kafka or the schema registry is away."""
    own = topic == topics.settings.events
    if records := _newest(topics, topic):
        options = topics.settings.read_options.on_topic(own=own)
        for level, message in judge(topic, records, options):
            # A few bad records may be all that our own topic has had so far.
            yield "warning" if own and level == "error" else level, message
    elif not own:
        yield "warning", f"{topic} has no records to try yet."


def judge(topic: str, records: list[Any], options: ReadOptions) -> Iterator[tuple[Level, str]]:
    values = [record.value for record in records]
    stamps = np.array([record.timestamp for record in records]) / 1000
    batch = decode(values, time.time(), options, stamps)
    read, refused = len(set(batch.accepted["row"].to_pylist())), len(batch.rejections)
    skipped = len(records) - len({*batch.accepted["row"].to_pylist(), *dict(batch.rejections)})
    message = (
        f"Of the newest {len(records):,} records of {topic}, {read:,} are read, "
        f"{skipped:,} skipped and {refused:,} refused."
    )
    if skipped and not read:
        message += " A record is skipped if it has no concept or item, or is of a kind not counted."
    yield "ok" if read and not refused else "error" if refused and not read else "warning", message

    reasons = Counter(reason for _, reason in batch.rejections)
    for reason, number in reasons.most_common(_REASONS):
        first = records[next(row for row, why in batch.rejections if why == reason)]
        place = f"partition {first.partition}, offset {first.offset}"
        yield "warning", f"{topic}: {number:,} refused, as at {place}: {reason}."
    parsed = list(sound_records(values, options.registry)) if options.mapping else []
    if options.mapping and parsed and (idle := ", ".join(options.mapping.idle_paths(parsed))):
        yield "warning", f"{topic}: none has anything at {idle}. Check the spelling in [input]."


def _newest(topics: Topics, topic: str) -> list[Any]:
    starts, ends = topics.starts(topic), topics.ends(topic, "read_committed")
    # An equal share from each partition that has any, and no fewer than a transaction's marker.
    ends = {place: end for place, end in ends.items() if end.offset > starts[place]}
    if not ends:
        return []
    share = max(_RECORDS // len(ends), 2)
    offsets = {place: max(starts[place], end.offset - share) for place, end in ends.items()}
    records, size, deadline = [], 0, time.monotonic() + _SECONDS
    with closing(TopicReader(topics, topic, offsets)) as reader:
        for record in reader.to_end():
            records.append(record)
            size += len(record.value or b"")
            if len(records) >= _RECORDS or size > _BYTES or time.monotonic() > deadline:
                break
    return records
