"""Rounds of faults while a feed is sent, each followed by a comparison with `replay`."""

import json
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stream.errors import UnavailableError
from stream.local.servers import local_servers
from tests.chaos.cluster import CLUSTER_FAULTS, cluster_servers
from tests.chaos.faults import FAULTS, empty_redis
from tests.chaos.live import assert_live_answers, following
from tests.chaos.world import World
from tests.service import Service, eventually

FAULTS_A_ROUND = 10
SECONDS_A_FAULT = 3


def run_chaos(lines, faults, seed, *, only=None, cluster=False, report=print, **options):
    """Raises AssertionError at the first broken promise. Returns how often each fault struck."""
    struck = Counter()
    weights = CLUSTER_FAULTS if cluster else FAULTS
    with (
        (cluster_servers if cluster else local_servers)() as servers,
        TemporaryDirectory() as folder,
    ):
        world = World(servers, Path(folder), lines, seed, **options)
        with closing(world), following(world.service.settings) as live:
            world.start()
            deck = _dealt(world.rng, dict.fromkeys(only, 1) if only else weights)
            while (done := struck.total()) < faults:
                goal = min(done + FAULTS_A_ROUND, faults)
                until = len(world.feed) * goal // faults
                with world.feeding(until, SECONDS_A_FAULT * (goal - done)):
                    _inject(world, deck, struck, goal)
                records = verify(world, live)
                report(f"{goal:4} faults, {world.sent:7,} records sent: {records}")
    return struck


def _dealt(rng, faults):
    deck = [fault for fault in faults for _ in range(faults[fault])]
    while True:
        yield from rng.sample(deck, len(deck))


def _inject(world, deck, struck, goal):
    # A rebuild wipes out earlier mistakes, so it comes only straight after a comparison.
    if struck and world.rng.random() < 0.3:
        struck[empty_redis.__name__] += empty_redis(world)
    misses = 0
    while struck.total() < goal:
        fault = next(deck)
        hit = fault(world)
        struck[fault.__name__] += hit
        misses += not hit
        assert misses < 10, f"faults find nothing to strike:\n{world.last_logs()}"
        world.assert_none_ended()


def settle(world, service):
    def settled():
        world.assert_none_ended()
        with suppress(UnavailableError):
            return service.progress.current_at > asked_at

    asked_at = time.time()
    eventually(settled, 180)


def verify(world, live):
    """The topic, not the sender's memory, says what the input was."""
    with closing(Service(**world.service.values)) as service:
        settle(world, service)
        written = service.read(service.settings.events)
        assert len(written) >= world.sent
        service.assert_equals_replay([record.value for record in written])
        records = service.records()
        assert sum(records.values()) == len(written), "the record counters do not add up"
        _assert_dead_letters(service, written)
        for topic in (service.settings.lists, service.settings.recommendations):
            _assert_newest_wins(service.read(topic))
        eventually(service.view_equals_topics)
        assert_live_answers(live, service.settings, [record.value for record in written])
        return records


def _assert_dead_letters(service, written):
    letters = [dict(letter.headers) for letter in service.read(service.settings.dead_letters)]
    places = {(int(letter["partition"]), int(letter["offset"])) for letter in letters}
    assert places == {(r.partition, r.offset) for r in written if not r.value.endswith(b"}")}


def _assert_newest_wins(records):
    latest = {}
    for record in records:
        revision, end = latest.get(record.key, (0, ""))
        now = int(dict(record.headers)["revision"])
        now_end = json.loads(record.value)["window_end"] if record.value else end
        assert now > revision, f"the revision of {record.key} did not go up"
        assert now_end >= end, f"the window of {record.key} went back"
        latest[record.key] = now, now_end
