"""Closing intervals under awkward feeds. Refresh is given a wall clock that the test can move."""

import json
import random
import time

from stream.timeline.window import rfc3339
from tests.feeds import (
    DAY,
    FIRST_DAY,
    START,
    batch_lists,
    event,
    random_feed,
    replayed,
    similar,
)


class WallClock:
    def __init__(self, day):
        self.offset = START + day * DAY - time.time()

    def __call__(self):
        return time.time() + self.offset

    def skip(self, days):
        self.offset += days * DAY


def closed_day(service, now=time.time):
    service.settle(now)
    return service.progress.closed - FIRST_DAY


def test_quiet_topic_closes_by_the_wall_clock_and_the_feed_can_return(service):
    now = WallClock(day=12)
    service.start(now=now).send(random_feed(days=12))
    assert closed_day(service, now) == 11
    now.skip(days=5.5)
    assert closed_day(service, now) == 17
    assert {message["window_end"] for message in service.lists().values()} == {
        "2025-01-18T00:00:00Z"
    }
    now.skip(days=3)
    service.settle(now)
    service.send(random_feed(days=3, first_day=17, seed=2))
    service.assert_equals_replay(now=now)
    assert closed_day(service, now) == 20


def test_quiet_partitions_hold_nothing_back(make_service):
    service = make_service(idle="1d").start()
    service.send(random_feed(days=12), partition=0)
    service.until(lambda: service.progress.closed == FIRST_DAY + 11)
    assert service.lists()


def test_partition_days_behind_loses_nothing(service):
    service.start().send(random_feed(days=20), partition=0)
    assert closed_day(service) == 19
    service.send(random_feed(days=10, seed=2), partition=1)
    service.assert_equals_replay()
    assert service.records() == {"counted": 800}


def test_backfill_beside_a_live_feed_counts_without_moving_the_clock(service):
    now = WallClock(day=40.5)
    live, backfill = random_feed(days=2, first_day=38.4), random_feed(days=38, seed=2)
    service.start(now=now).send(live[:200])
    service.settle(now)
    service.send(
        [record for pair in zip(live[200:], backfill[::2], strict=True) for record in pair]
    )
    service.send(backfill[1::2])
    service.assert_equals_replay(now=now)
    assert closed_day(service, now) == 40


def test_newest_first_input_equals_replay(make_service):
    service = make_service(intervals=8).start()
    feed = random_feed(size=1000, days=30)[::-1]
    for low in range(0, len(feed), 250):
        service.send(feed[low : low + 250])
        service.settle()
    service.assert_equals_replay()
    assert service.records().keys() == {"counted", "expired"}


def test_rows_years_ahead_or_in_1970_do_not_move_the_window(service):
    strays = [event("stray", 365 + n, "tag:1") for n in range(9)]
    ancient = [{"user": "old", "time": n, "concepts": ["tag:1"]} for n in range(30)]
    future = [{"user": "seer", "time": "2099-01-01T00:00:00Z", "concepts": ["tag:1"]}] * 30
    feed = random_feed(days=12) + strays + ancient
    random.Random(1).shuffle(feed)
    service.send(feed + future)
    service.start().assert_equals_replay(feed)
    assert closed_day(service) == 11
    assert service.records()["dead_lettered"] == 30


def test_strays_that_are_published_first_do_not_cost_the_real_feed(service):
    service.start().send([event("stray", 400 + n / 10, "tag:1") for n in range(9)])
    service.settle()
    service.send(random_feed(days=12))
    service.assert_equals_replay()
    assert closed_day(service) == 11


def test_one_users_trial_of_today_does_not_cost_last_years_feed_even_if_it_is_read_first(service):
    trial = [event("tester", 400 + n / 100, "tag:1") for n in range(30)]
    service.start().send(trial[:15])
    service.settle()
    service.send([*random_feed(days=12), *trial[15:], *random_feed(days=14, seed=2)])
    service.assert_equals_replay()
    assert closed_day(service) == 13
    assert service.records() == {"counted": 830}


def test_restart_after_a_long_stop_publishes_only_the_newest_window(service):
    now = WallClock(day=12)
    service.start(now=now).send(random_feed(days=12))
    service.settle(now)
    service.stop()
    published = len(service.read())
    now.skip(days=30.5)
    service.send(random_feed(days=30, first_day=12.4, seed=2))
    service.start(now=now).assert_equals_replay(now=now)
    ends = {json.loads(record.value)["window_end"] for record in service.read()}
    assert len(service.read()) > published
    assert ends - {"2025-01-12T00:00:00Z"} <= {"2025-02-11T00:00:00Z", "2025-02-12T00:00:00Z"}
    assert closed_day(service, now) == 42


def test_restart_after_a_long_silence_catches_up_with_the_wall_clock(service):
    now = WallClock(day=12)
    service.start(now=now).send(random_feed(days=12))
    service.settle(now)
    service.stop()
    now.skip(days=30.5)
    assert closed_day(service.start(now=now), now) == 42


def test_nothing_is_published_over_an_unread_backlog(service):
    service.start("ingest").send(random_feed(days=12))
    service.drain()
    service.stop()
    service.send(random_feed(days=5, seed=2))
    service.start("refresh")
    service.until(lambda: service.progress.held_back)
    time.sleep(1.5)
    assert service.status().held_back == "ingest to read the backlog"
    assert service.read() == []
    service.start("ingest").assert_equals_replay()


def test_first_list_comes_at_once_and_later_ones_wait_for_every(make_service):
    service = make_service(preview=True, every="15m", idle="30s")
    now = WallClock(day=0.9)
    service.send([event(user, 0.5, "tag:ai") for user in ("ann", "bob")])
    service.start(now=now)
    first = service.until(service.lists)["ann"]
    assert (first["final"], first["window_end"]) == (False, "2025-01-02T00:00:00Z")
    assert first["similar"][0]["user"] == "bob"

    service.send([event("cy", 0.6, "tag:ai")])
    service.drain()
    time.sleep(1)
    assert "cy" not in service.lists()
    now.skip(days=15 / 1440)
    assert service.until(lambda: "cy" in service.lists())


def test_preview_goes_only_to_users_whose_neighbours_changed_even_after_a_restart(make_service):
    service = make_service(preview=True)
    pairs = {"ann": "tag:a", "bob": "tag:a", "cy": "tag:c", "di": "tag:c"}
    service.send([event(user, day + 0.5, tag) for day in range(4) for user, tag in pairs.items()])
    service.start().settle()
    service.stop("refresh")
    before = service.progress.revision
    service.send([event("ed", 3.6, "tag:a"), event("cy", 3.6, "tag:only-mine")])
    service.start("refresh").settle()
    lists = service.lists()
    assert {user for user in lists if lists[user]["revision"] > before} == {"ann", "bob", "ed"}


def test_two_second_intervals_close_on_time_in_real_time(make_service):
    service = make_service(interval="2s", grace="500ms", idle="1s", intervals=32).start()
    service.until(lambda: service.status().leader)
    rng, until = random.Random(1), time.time() + 6
    while time.time() < until:
        now = {"time": time.time()}
        service.send([event(f"u{rng.randrange(8)}", 0, f"tag:{rng.randrange(6)}") | now] * 2)
        time.sleep(0.05)
    # Nothing more is sent, so only the wall clock can close these.
    service.until(lambda: (service.progress.closed or 0) * 2 >= until + 4)
    service.stop()

    end = service.progress.closed
    assert end * 2 <= time.time() - 0.5
    assert {message["window_end"] for message in service.lists().values()} == {rfc3339(end * 2)}
    assert similar(service.lists()) == batch_lists(replayed(service.sent, 2), service.settings, end)
    assert len({json.loads(record.value)["window_end"] for record in service.read()}) >= 2
