"""Records that expand a thousandfold, against commands that are killed at 2 GiB."""

import json
import subprocess
import time
from contextlib import closing, suppress
from functools import partial
from itertools import islice

import psutil

from stream.local.servers import local_servers
from tests.bombs import giant, padded, records, send_one_batch
from tests.service import Service

GIB = 1 << 30
# Megabyte records in one batch: 2,000, or as many as the topic's 8 MiB hold.
IN_ONE_BATCH = {"zstd": 2000, "gzip": 2000, "lz4": 1500, "snappy": 150, "raw snappy": 150}


def run_expanding(cases, report=print):
    """Raises AssertionError unless all is counted once, within 1 GiB."""
    with local_servers() as servers:
        for number, (name, fill, expected) in enumerate(islice(_cases(), cases)):
            places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
            with closing(Service(name=f"expanding-{number}", lease="3s", **places)) as service:
                service.producer.flush()  # creates the topics
                size = fill(partial(send_one_batch, service.settings, service.settings.events))
                total = sum(expected.values())
                # The second start resumes within a batch.
                peak = max(_ingest(service, until) for until in (total // 3, total))
                assert service.records() == expected
                if expected.get("dead_lettered"):
                    peak = max(peak, _resend(service))
            report(f"{name}: {size // 1000:,} KB, read in {peak >> 20} MiB")
            assert peak < GIB


def _cases():
    def events(count):
        event = {"time": int(time.time()), "concepts": ["tag:a"]}
        return records(padded(event | {"user": f"u{n}"}) for n in range(count))

    def many_batches(send):
        return sum(send("zstd", events(10), 10, n % 3) for n in range(200))

    def one_batch(codec, count, send):
        return send(codec, events(count), count)

    def one_record(send):
        sound = json.dumps({"user": "ann", "time": int(time.time()), "concepts": ["tag:a"]})
        return send("zstd", giant(0, 2000), 1) + send("none", records([sound.encode()] * 9), 9)

    yield "2,000 records of 1 MB in 200 batches", many_batches, {"counted": 2000}
    for codec, count in IN_ONE_BATCH.items():
        name = f"{count:,} records of 1 MB in one {codec} batch"
        yield name, partial(one_batch, codec, count), {"counted": count}
    yield "one record of 2 GB", one_record, {"counted": 9, "dead_lettered": 1}
    refused = records(padded({"user": f"u{n}"}) for n in range(1500))
    name = "1,500 refused records of 1 MB, and resending them"
    yield name, lambda send: send("zstd", refused, 1500), {"dead_lettered": 1500}
    blank = 2_000_000
    yield (
        f"{blank:,} blank records in one batch",
        lambda send: send("zstd", records([b""] * blank), blank),
        {"skipped": blank},
    )


def _ingest(service, until):
    """Ends in a kill -9, once that many records have been read."""

    def done(process):
        assert process.poll() is None, "ingest ended by itself"
        return sum(service.records().values()) >= until

    return _peak(service, ["ingest"], done)


def _resend(service):
    def done(process):
        assert not process.poll(), "resending failed"
        return process.returncode == 0

    return _peak(service, ["dead-letters", "--resend"], done)


def _peak(service, arguments, done):
    """Of a command's resident memory."""
    process = service.spawn(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    watched, peak, asked_at = psutil.Process(process.pid), 0, 0
    deadline = time.monotonic() + 300
    try:
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, watched.memory_info().rss)
            assert peak < 2 * GIB, f"{arguments[0]} reached the cap"
            if (now := time.monotonic()) - asked_at > 0.25:
                assert now < deadline, f"{arguments[0]} did not read it all"
                if done(process):
                    return peak
                asked_at = time.monotonic()
            time.sleep(0.005)
    finally:
        process.kill()
        process.wait()
