"""The service on real servers, as tests drive it: roles in threads, commands as processes."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property, partial

import pyarrow as pa
from kafka import KafkaProducer

from stream.admin.checks import prepare
from stream.broker.catalogue.writer import send_entries
from stream.broker.connection import connect
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.events.catalogue.entries import entry_of
from stream.monitoring.status import read_status
from stream.pipeline.counts import COUNTS
from stream.roles.ingest import ingest
from stream.roles.refresh import refresh
from stream.roles.supervisor import keep_running
from stream.settings import Settings
from stream.store.blocks import as_counts, decode_block
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_state
from stream.store.view import read_entries
from tests.feeds import as_counter, batch_outputs, encoded, items, replayed, similar

COMMAND = [sys.executable, "-m", "stream"]
BRISK = {
    "idle": "300ms",
    "every": "0",
    "rest": 1,
    "lease": "4s",
    "partitions": 3,
    "preview": False,
    "port": 0,
}


def command(*arguments, env=None, **options):
    """Run signal-stream to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=280,
        **options,
    )


def eventually(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result


class Service:
    def __init__(self, **values):
        self.values = BRISK | values
        self.settings = Settings(**self.values)
        self.sent, self.catalogued = [], []
        self._roles = []
        self._cleanup = ExitStack()
        self._pool = ThreadPoolExecutor(8)

    @cached_property
    def store(self):
        return self._cleanup.enter_context(closing(Store(self.settings)))

    @cached_property
    def topics(self):
        return self._cleanup.enter_context(closing(Topics(self.settings)))

    @cached_property
    def producer(self):
        prepare(self.settings)
        return self.new_producer()

    def new_producer(self, **options):
        producer = connect(self.settings, KafkaProducer, max_request_size=20 << 20, **options)
        self._cleanup.callback(producer.close, 0)
        return producer

    @property
    def env(self):
        """The settings as variables, for commands."""
        return {
            f"STREAM_{name.upper()}": json.dumps(value) if isinstance(value, dict) else str(value)
            for name, value in self.values.items()
        }

    def command(self, *arguments, **options):
        return command(*arguments, env=self.env, **options)

    def spawn(self, *arguments, env=None, **options):
        """Start a command as a process that ends with the test."""
        process = subprocess.Popen(
            [*COMMAND, *arguments], env=os.environ | (env or self.env), **options
        )
        self._cleanup.callback(process.__exit__, None, None, None)
        self._cleanup.callback(process.kill)
        return process

    def start(self, *roles, now=time.time, **overrides):
        """Run roles, by default both, in threads. `now` is the wall clock that refresh sees."""
        settings = Settings(**self.values | overrides)
        prepare(settings)
        for name in roles or ("ingest", "refresh"):
            role, stop = (
                {"ingest": ingest, "refresh": partial(refresh, now=now)}[name],
                threading.Event(),
            )
            self._roles.append((name, stop, self._pool.submit(keep_running, role, settings, stop)))
        return self

    def stop(self, *roles):
        ending = [role for role in self._roles if not roles or role[0] in roles]
        self._roles = [role for role in self._roles if role not in ending]
        for _, stop, _ in ending:
            stop.set()
        for _, _, running in ending:
            running.result(60)

    def close(self):
        with self._cleanup:
            self.stop()

    def send(self, records, partition=None):
        """Write dicts or bytes to the events topic, with no user for a key."""
        send = partial(self.producer.send, self.settings.events, partition=partition)
        futures = [send(value, b"" if value is None else None) for value in encoded(records)]
        for future in futures:
            future.get(60)
        self.sent += records

    def send_catalogue(self, records):
        send_entries(self.settings, map(entry_of, records))
        self.catalogued += records

    def until(self, condition, seconds=150):
        """Like `eventually`, but a role that has crashed fails the test at once."""

        def checked():
            for _, _, running in self._roles:
                if running.done():
                    running.result()
            return condition()

        return eventually(checked, seconds)

    def drain(self):
        ends = self.topics.input_ends()
        self.until(lambda: read_state(self.store).reaches(ends))

    def settle(self, now=time.time, seconds=150):
        """Wait until the lists take in all that was sent, and the silence has moved the clock."""
        asked_at = now()

        def settled():
            progress = self.progress
            return progress.current_at > max(asked_at, progress.clock.heard_at + self.settings.idle)

        self.until(settled, seconds)

    @property
    def progress(self):
        return read_progress(self.store)

    def status(self):
        return read_status(self.store, self.topics)

    def records(self):
        return {outcome: number for outcome, number in self.status().records.items() if number}

    def stored_counts(self):
        """Only reads, so as not to disturb the leader, and so waits until all is sealed."""

        def sealed():
            def listed():
                found = redis.scan_iter(f"{self.settings.name}:{{*}}:*", count=10_000)
                return {key for key in found if re.search(rb"}:(live|frozen|block:\d+)$", key)}

            with self.store.redis() as redis:
                keys = listed()
                if all(b":block:" in key for key in keys):
                    blocks = [(key, redis.get(key)) for key in keys]
                    return keys == listed() and [blocks]
            return None

        (blocks,) = self.until(sealed)
        parts = [as_counts(decode_block(block), int(key.split(b":")[-1])) for key, block in blocks]
        return as_counter(pa.Table.from_batches(parts, COUNTS))

    def read(self, topic=None):
        with closing(TopicReader(self.topics, topic or self.settings.lists)) as reader:
            return list(reader.to_end("read_uncommitted"))

    def recommendations(self):
        return self.lists(self.settings.recommendations)

    def lists(self, topic=None):
        """An output topic as compaction would leave it."""
        latest = {record.key.decode(): record.value for record in self.read(topic)}
        return {user: json.loads(value) for user, value in latest.items() if value}

    def view_equals_topics(self, users=()):
        """For every user on the topic of lists, and for these `users` even if they are not."""
        latest = {record.key.decode(): record.value for record in self.read()}
        served = read_entries(self.store, "similar", [*latest, *users])
        return served == {user: value for user, value in latest.items() if value}

    def assert_equals_replay(self, records=None, now=time.time):
        """The counts and the lists are those of `replay`, for the last closed window."""
        self.settle(now)
        counted = replayed(
            self.sent if records is None else records, self.settings.interval, self.catalogued
        )
        end = self.progress.closed
        expected, picks = batch_outputs(counted, self.settings, end)
        assert expected, "the comparison would be empty"
        assert similar(self.lists()) == expected, "the lists differ from replay"
        assert items(self.recommendations()) == picks, "the items differ from replay"
        oldest = read_state(self.store).shards[0]["oldest"]
        assert oldest <= end - self.settings.intervals
        counts = as_counter(counted.counts, oldest)
        assert self.stored_counts() == counts, "the counts differ from replay"
