"""Batches that expand hugely, on a real broker. tests/chaos has the full size, under a cap."""

import json
import tracemalloc
from contextlib import closing
from itertools import chain

import pytest

from stream.broker.internals.polling import POLL_BYTES
from stream.broker.internals.records import encode_record
from stream.broker.post_consumer import PostConsumer
from stream.broker.reader import TopicReader
from stream.offsets import Partition
from tests.bombs import CODECS, MEGABYTE, giant, padded, records, send_one_batch
from tests.service import eventually


def event(user):
    return {"user": f"u{user}", "time": 1_700_000_000, "concepts": ["tag:a"]}


@pytest.fixture
def service(make_service):
    service = make_service(partitions=1)
    service.producer.flush()
    return service


def polls(service, topic, offset, expected):
    start = {Partition(topic, 0): offset}
    with closing(TopicReader(service.topics, topic, start)) as reader:
        while expected > 0:
            yield (polled := eventually(lambda: reader.poll(0.1)))
            expected -= len(polled)


@pytest.mark.parametrize("codec", sorted(CODECS.keys() - {"none"}))
def test_one_batch_that_expands_hugely_is_read_in_bounded_polls(service, codec):
    def value(n):
        return padded(event(n), [MEGABYTE, 200, 300_000][n % 3])

    topic = service.settings.events
    send_one_batch(service.settings, topic, codec, records(map(value, range(200))), 200)
    tracemalloc.start()
    offsets = []
    for polled in polls(service, topic, 7, 193):  # from within the batch
        assert sum(len(record.value) for record in polled) <= POLL_BYTES + MEGABYTE
        assert all(record.value == value(record.offset) for record in polled)
        offsets += [record.offset for record in polled]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert offsets == list(range(7, 200))
    assert peak < 50 * MEGABYTE or codec == "raw snappy"  # which is one block of 87 MB


def test_ingest_counts_each_record_of_large_batches_once_across_restarts(service):
    settings = service.settings
    for codec in CODECS:
        size = 8 if codec == "none" else 25
        values = (padded(event(n)) for n in range(size))
        send_one_batch(settings, settings.events, codec, records(values), size)
    service.start("ingest").until(service.records)
    service.stop()
    service.start("ingest").drain()
    assert service.records() == {"counted": 133}


def test_record_too_long_to_hold_is_dead_lettered_and_its_neighbours_counted(service):
    settings, sound = service.settings, json.dumps(event(1)).encode()
    long_header = encode_record(2, None, sound, [("trace", bytes(9 * MEGABYTE))])
    parts = chain(records([sound]), giant(1, 100), [long_header])
    send_one_batch(settings, settings.events, "zstd", parts, 3)
    service.start("ingest").drain()
    assert service.records() == {"counted": 2, "dead_lettered": 1}
    (letter,) = service.read(settings.dead_letters)
    assert (letter.key, dict(letter.headers)["cut-from-bytes"]) == (b"key", b"100000000")
    assert service.read(settings.events)[1].value.size == 100 * MEGABYTE


def test_header_name_that_is_not_text_does_not_stop_a_reader(service):
    topic = service.settings.dead_letters
    odd = encode_record(0, b"k", b"one", [("??", b"v")]).replace(b"??", b"\xff\xfe")
    parts = [odd, encode_record(1, None, b"two", [("name", b"v")])]
    send_one_batch(service.settings, topic, "zstd", parts, 2)
    read = [(record.value, record.headers) for record in service.read(topic)]
    assert read == [(b"one", []), (b"two", [("name", b"v")])]


def test_no_more_posts_are_read_while_many_bytes_are_unfinished(service):
    settings = service.settings
    service.topics.create_missing([settings.posts])
    send_one_batch(settings, settings.posts, "zstd", records([padded(event(1))] * 60), 60)
    with closing(PostConsumer(service.topics)) as source:
        held = eventually(lambda: source.poll(0.1, paused=False))
        for _ in range(10):
            held += source.poll(0.01, paused=False)
        assert len(held) <= 42
        source.finish(held)
        while len(held) < 60:
            held += eventually(lambda: source.poll(0.1, paused=False))
    assert [record.offset for record in held] == list(range(60))
