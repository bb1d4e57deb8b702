"""Whole-batch reading and writing, held to kafka-python's public path on a real broker.

tests/roles/test_recovery.py covers compaction gaps, which need a broker of their own.
"""

import random
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer, TopicPartition

from stream.broker.connection import connect
from stream.broker.internals.polling import poll_whole_batches, unpack
from stream.broker.internals.records import Head, encode_record
from stream.broker.topics import DAY
from stream.broker.writer import TooLargeError, Writer

CODECS = [None, "gzip", "snappy", "lz4", "zstd"]


def messages(seed, how_many=300):
    rng = random.Random(seed)
    sizes = [0, 1, 63, 64, 8191, 8192, 100]

    def some_bytes():
        return rng.choice([None, *[rng.randbytes(2) * rng.choice(sizes)] * 5])

    return [
        (
            b"key%d" % rng.randrange(50) if n % 7 else b"",
            some_bytes(),
            [("né", b"\xff" * 70)] * (n % 3),
        )
        for n in range(how_many)
    ]


def read_in_bulk(service, topic):
    """As rows of (partition, offset, timestamp, key, value)."""
    rows = []
    with closing(
        connect(service.settings, KafkaConsumer, isolation_level="read_committed")
    ) as consumer:
        poll_whole_batches(consumer)
        for partition, end in service.topics.ends(topic, "read_uncommitted").items():
            consumer.assign([place := TopicPartition(*partition)])
            consumer.seek(place, 0)
            polled = []
            while consumer.position(place) < end.offset:
                polled += consumer.poll(100).get(place, [])
            read, _ = unpack([polled])
            assert set(read.by_broker) <= {topic == service.settings.events}
            columns = read.offsets, read.timestamps, read.keys, read.values
            rows += [(partition.partition, *row) for row in zip(*columns, strict=True)]
    return sorted(rows)


def read_publicly(service, topic):
    ends, rows = service.topics.ends(topic, "read_uncommitted"), []
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    with closing(KafkaConsumer(bootstrap_servers=service.settings.kafka, **options)) as consumer:
        consumer.assign([TopicPartition(*partition) for partition in ends])
        while any(consumer.position(TopicPartition(*p)) < end.offset for p, end in ends.items()):
            rows += [record for polled in consumer.poll(100).values() for record in polled]
    assert sorted(rows) == sorted(service.read(topic))
    return sorted((r.partition, r.offset, r.timestamp, r.key, r.value) for r in rows)


@pytest.mark.parametrize("kind", ["events", "dead_letters"], ids=["append time", "create time"])
def test_bulk_reading_equals_the_public_path_on_every_codec_and_in_transactions(service, kind):
    topic = getattr(service.settings, kind)
    # The broker would delete records that are stamped before the retention.
    yesterday = int(time.time() - DAY) * 1000
    service.producer.flush()
    for seed, codec in enumerate(CODECS):
        identity = f"{service.settings.name}-{codec}"
        producer = service.new_producer(
            compression_type=codec, linger_ms=20, transactional_id=identity
        )
        producer.init_transactions()
        for finish in (producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            for n, (key, value, headers) in enumerate(messages(seed)):
                stamp = yesterday + (-1) ** n * n**3
                producer.send(
                    topic, value, key if n % 5 or not value else None, headers, None, stamp
                )
            producer.flush()
            finish()
    expected = read_publicly(service, topic)
    assert len(expected) == 300 * len(CODECS)
    assert read_in_bulk(service, topic) == expected


@pytest.mark.parametrize("codec", CODECS)
def test_bulk_writing_equals_the_public_path(service, codec):
    sent, public, bulk = messages(1), service.settings.events, service.settings.dead_letters
    for key, value, headers in sent:
        service.producer.send(public, value, key, headers)
    service.producer.flush()
    with closing(Writer(service.settings, compression_type=codec, batch_size=50_000)) as writer:
        writer.write(bulk, sent)

    def written(topic):
        return sorted(
            (r.partition, r.offset, r.key, r.value, r.headers) for r in service.read(topic)
        )

    assert len(written(bulk)) == len(sent)
    assert written(bulk) == written(public)


def test_records_from_before_kafka_0_11_are_read_among_batches():
    def old(offset, timestamp, kind, key, value):
        return SimpleNamespace(
            offset=offset, timestamp=timestamp, timestamp_type=kind, key=key, value=value
        )

    batch = SimpleNamespace(key=Head(9, 7, False, 1), value=encode_record(2, b"k", b"new", ()))
    read, sizes = unpack([[old(3, None, None, None, b"v0")], [], [old(8, 5, 1, b"k", None), batch]])
    assert sizes == [1, 0, 2]
    assert list(zip(*read, strict=True)) == [
        (3, 0, False, None, b"v0"),
        (8, 5, True, b"k", None),
        (11, 7, False, b"k", b"new"),
    ]


def test_refused_batch_is_an_error_and_not_a_silent_loss(service):
    service.producer.flush()
    noise = random.Random(1).randbytes(5 << 20)
    writer = Writer(service.settings, batch_size=20 << 20)
    with closing(writer), pytest.raises(TooLargeError, match=r"max\.message\.bytes"):
        writer.write(service.settings.events, [(b"key", noise, [])] * 2)
