"""Batches in a form that is easy to compare."""

import json

from stream.events.decode import decode
from stream.events.options import OWN_TOPIC

NOON = "2025-01-31T12:00:00Z"
NOON_SECONDS = 1_738_324_800
ARRIVED = 2e9


def batch_of(*records, options=OWN_TOPIC, **more):
    values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in records]
    return decode(values, ARRIVED, options, **more)


def only_event(record, **options):
    batch = batch_of(record, **options)
    assert not batch.rejections
    [event] = batch.events.to_pylist()
    return event


def reason(record, **options):
    batch = batch_of(record, **options)
    assert not len(batch.events)
    [rejection] = batch.rejections
    return rejection.reason


def is_skipped(record, **options):
    batch = batch_of(record, **options)
    return (batch.skipped, batch.rejections, len(batch.accepted)) == ([0], [], 0)


def contents(batch):
    return batch.events.to_pylist(), batch.controls, batch.rejections, batch.skipped
