"""What the faults act on: servers of its own, copies of the roles, and a feed that keeps coming."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

from stream.broker.writer import Writer
from stream.errors import UnavailableError
from tests.chaos.proxy import RedisProxy
from tests.service import Service, eventually


class Copy:
    """One command, behind a Redis proxy of its own."""

    def __init__(self, world, role, name):
        self.world, self.role = world, role
        self.proxy = RedisProxy(world.servers.redis.port)
        self.log = world.folder / f"{name}.log"
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [sys.executable, "-m", self.world.module, self.role, "--redis", self.proxy.url],
                env=os.environ | self.world.service.env,
                stderr=log,
            )

    def started(self):
        return not self.process or b"Running" in self.log.read_bytes()[self._log_start :]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


class World:
    def __init__(self, servers, folder, lines, seed, *, checked=True, **settings):
        self.servers, self.folder = servers, folder
        self.rng = random.Random(seed)
        self.module = "stream" if checked else "tests.chaos.unchecked"
        self.service = Service(
            kafka=servers.kafka.address,
            redis=servers.redis.url,
            partitions=6,
            lease="3s",
            threads=1,
            **settings,
        )
        self.ingests = [Copy(self, "ingest", f"ingest-{n}") for n in range(3)]
        self.refreshes = [Copy(self, "refresh", f"refresh-{n}") for n in range(2)]
        self.run = Copy(self, "run", "run")
        self.copies = [*self.ingests, *self.refreshes, self.run]
        self.feed = _seasoned(lines, random.Random(seed))
        self.sent = 0

    def start(self):
        self.service.producer.flush()  # creates the topics
        for copy in (*self.ingests, *self.refreshes):
            copy.start()

    def close(self):
        for copy in self.copies:
            copy.kill()
            copy.proxy.close()
        self.service.close()

    def wait_until_started(self):
        # On a new machine, each copy of refresh first compiles its kernels.
        eventually(lambda: self.assert_none_ended() or all(c.started() for c in self.copies), 300)

    def last_logs(self):
        logs = (copy.log for copy in self.copies if copy.log.exists())
        return "\n".join(f"{log.name}:\n{log.read_text()[-1500:]}" for log in logs)

    def assert_none_ended(self):
        for copy in self.copies:
            status = copy.process and copy.process.poll()
            assert status is None, (
                f"{copy.role} ended by itself, with {status}:\n{copy.log.read_text()[-2000:]}"
            )

    @contextmanager
    def feeding(self, until, seconds):
        """Send the feed up to record `until`, half within `seconds` and the last at the end."""
        hurry = threading.Event()
        sender = threading.Thread(target=self._send, args=[until, seconds, hurry], daemon=True)
        sender.start()
        try:
            yield
        finally:
            hurry.set()
            sender.join(120)
        assert self.sent == until, "the feed could not be sent"

    def _send(self, until, seconds, hurry):
        settings, first, began = self.service.settings, self.sent, time.monotonic()
        while self.sent < until and time.monotonic() < began + 1200:
            try:
                with closing(Writer(settings)) as writer:
                    while self.sent < until:
                        # Ever slower, so that a long round does not run dry.
                        elapsed = time.monotonic() - began
                        share = 1 if hurry.wait(0.1) else elapsed / (elapsed + seconds)
                        part = self.feed[self.sent : first + int(share * (until - first))]
                        writer.write(settings.events, [(None, value, []) for value in part])
                        self.sent += len(part)
            except UnavailableError:
                # Some may be written twice. The check reads the topic, so it counts them too.
                time.sleep(0.5)


def _seasoned(lines, rng):
    """The file with repeats, bad records and controls mixed in, and half of its ids taken out.

    An id would hide a record counted twice.
    """
    feed = []
    for line in lines:
        event = json.loads(line)
        if rng.random() < 0.5:
            event.pop("id", None)
        feed.append(json.dumps(event).encode())
        luck = rng.random()
        if luck < 0.02:
            feed.append(rng.choice(feed[-3000:]))
        elif luck < 0.022:
            feed.append(line[: len(line) // 2])
        elif luck < 0.023:
            control = {"control": rng.choice(["forget", "hide", "show"])}
            feed.append(json.dumps(control | {k: event[k] for k in ("user", "time")}).encode())
        elif luck < 0.0235 and "item" in event:
            control = {"control": "hide"} | {k: event[k] for k in ("item", "time")}
            feed.append(json.dumps(control).encode())
    return feed
