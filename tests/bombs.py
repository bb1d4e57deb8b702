"""Batches that expand to far more than they weigh, written without ever holding them whole."""

import json
import struct
import time
import zlib
from contextlib import closing

import lz4.frame
import snappy
import zstandard
from kafka import KafkaAdminClient
from kafka.protocol.producer import ProduceRequest
from kafka.record.util import calc_crc32c

from stream.broker.connection import connect
from stream.broker.internals.records import _varint, encode_record

MEGABYTE = 1_000_000


def padded(event, size=MEGABYTE):
    """A valid event of that many bytes."""
    start = json.dumps(event).encode()[:-1] + b', "padding": "'
    return start + b"x" * (size - len(start) - 2) + b'"}'


def records(values):
    return (encode_record(place, None, value, ()) for place, value in enumerate(values))


def giant(place, megabytes):
    """One record, in parts."""
    start = b"\0\0" + _varint(place) + _varint(3) + b"key" + _varint(megabytes * MEGABYTE)
    yield _varint(len(start) + megabytes * MEGABYTE + 1) + start
    yield from [b"x" * MEGABYTE] * megabytes
    yield b"\0"


def _streamed(compressor, parts):
    return b"".join([*map(compressor.compress, parts), compressor.flush()])


def _lz4(parts):
    compressor = lz4.frame.LZ4FrameCompressor(block_linked=False)
    return compressor.begin() + _streamed(compressor, parts)


def _framed_snappy(parts):
    blocks = map(snappy.compress, parts)
    return b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + b"".join(len(b).to_bytes(4) + b for b in blocks)


CODECS = {
    "none": (0, b"".join),
    "gzip": (1, lambda parts: _streamed(zlib.compressobj(wbits=31), parts)),
    "snappy": (2, _framed_snappy),
    "raw snappy": (2, lambda parts: snappy.compress(b"".join(parts))),
    "lz4": (3, _lz4),
    "zstd": (4, lambda parts: _streamed(zstandard.ZstdCompressor().compressobj(), parts)),
}


def send_one_batch(settings, topic, codec, parts, count, partition=0):
    """`parts` join up to `count` records. Returns the batch's size."""
    (number, compress), now = CODECS[codec], int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", number, count - 1, now, now, -1, -1, -1, count)
    checked += compress(parts)
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, calc_crc32c(checked)) + checked
    request = ProduceRequest(
        transactional_id=None,
        acks=-1,
        timeout_ms=120_000,
        topic_data=[(topic, [(partition, batch)])],
        max_version=9,
    )
    with closing(connect(settings, KafkaAdminClient, request_timeout_ms=100_000)) as admin:
        manager = admin._manager

        async def send():
            return await manager.send(request, node_id=1)

        (answer,) = manager.run(send).responses[0].partition_responses
    assert not answer.error_code, answer
    return len(batch)
