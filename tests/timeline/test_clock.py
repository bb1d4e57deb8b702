import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.timeline.clock import Clock
from stream.timeline.witnesses import QUORUM, WITNESSES, WITNESSES_OF_A_USER, Evidence, Witness

DAY = 86_400
NOW = 2000 * DAY
LAST_YEAR = NOW - 365 * DAY


class Stream:
    """A clock with the events counted so far and a wall clock."""

    def __init__(self):
        self.clock, self.events, self.now = Clock(), [], NOW

    def count(self, *times, user=None):
        """Each event is of a new user, unless one is named."""
        self.events += [
            Witness(time, user or str(len(self.events) + n)) for n, time in enumerate(times)
        ]
        return self.wait(0)

    def wait(self, seconds, drained=True):
        self.now += seconds
        newest = []
        for event in sorted(self.events, reverse=True):
            if sum(one.user == event.user for one in newest) < WITNESSES_OF_A_USER:
                newest.append(event)
        self.clock = self.clock.advance(
            Evidence(newest[:WITNESSES], DAY, 64),
            drained_at=self.now if drained else 0,
            now=self.now,
            idle=30,
        )
        return self.clock.time


def minutes(start, how_many=20):
    return [start + 60 * n for n in range(how_many)]


def test_time_is_that_of_the_tenth_newest_event():
    assert Stream().count(*minutes(LAST_YEAR)) == LAST_YEAR + 600


def test_time_is_the_median_event_while_there_are_few():
    assert Stream().count(*minutes(LAST_YEAR, 9)) == LAST_YEAR + 240


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("trial", [[NOW - 5] * 10, range(LAST_YEAR, NOW, DAY)])
def test_one_users_events_do_not_move_it_past_the_others(trial, first):
    stream = Stream()
    if first:
        stream.count(*trial, user="tester")
        stream.wait(100)
        assert not stream.clock.settled
    stream.count(*minutes(LAST_YEAR))
    stream.count(*([] if first else trial), user="tester")
    assert LAST_YEAR < stream.wait(40) < LAST_YEAR + 3 * DAY + 3600
    assert stream.clock.settled


@pytest.mark.parametrize("users", [1, 2, 3])
def test_feed_of_very_few_users_moves_it_without_any_silence(users):
    stream = Stream()
    for hour in range(240):
        time = stream.count(LAST_YEAR + 3600 * hour, user=f"user{hour % users}")
    assert time > LAST_YEAR + 9 * DAY


def test_last_active_user_of_a_live_feed_does_not_stall_it():
    stream = Stream()
    stream.count(*minutes(NOW - 19 * 60))
    for _ in range(5):
        stream.now += 20
        time = stream.count(stream.now, user="bot")
    assert time == stream.now


def test_no_time_before_the_first_event():
    assert Stream().wait(1000) is None


def test_nine_strays_do_not_move_it_even_after_silence_and_ten_do():
    stream = Stream()
    stream.count(*minutes(LAST_YEAR), *[NOW - 5] * 9)
    assert stream.wait(40) == LAST_YEAR + 19 * 60 + 40
    assert stream.count(NOW - 5) == NOW - 5


def test_strays_that_come_before_any_other_event_do_not_hold_it():
    stream = Stream()
    stream.count(*[NOW - 5] * 9)
    stream.wait(100)
    assert not stream.clock.settled
    assert stream.count(*minutes(LAST_YEAR)) == LAST_YEAR + 19 * 60


def test_live_feed_runs_with_the_wall_clock_when_silent():
    stream = Stream()
    stream.count(*minutes(NOW - 19 * 60))
    assert stream.wait(29) == NOW - 9 * 60
    assert stream.wait(1) == NOW + 30
    assert stream.wait(5 * DAY) == stream.now


def test_late_event_in_a_silence_does_not_stall_it():
    stream = Stream()
    stream.count(*minutes(NOW - 19 * 60))
    stream.wait(DAY)
    stream.count(NOW - DAY)
    assert stream.wait(60) == stream.now


def test_tiny_live_feed_keeps_up_with_the_wall_clock():
    stream = Stream()
    for _ in range(5):
        stream.count(stream.now)
        assert stream.wait(4 * DAY) == stream.now


def test_silence_over_a_backlog_is_no_silence():
    stream = Stream()
    before = stream.count(*minutes(LAST_YEAR))
    assert stream.wait(DAY, drained=False) == before


def test_interval_closes_when_the_grace_has_passed():
    assert Clock(time=10 * DAY + 59).open_interval(DAY, grace=60) == 9
    assert Clock(time=10 * DAY + 60).open_interval(DAY, grace=60) == 10


@given(st.lists(st.tuples(st.integers(0, NOW + 300), st.integers(0, 100))), st.integers())
def test_time_never_goes_back_nor_passes_the_wall_clock(steps, seed):
    stream = Stream()
    before = stream.count(*random.Random(seed).sample(range(NOW), 2 * QUORUM))
    for time, pause in steps:
        assert before <= (before := stream.count(time)) <= stream.now
        assert before <= (before := stream.wait(pause)) <= stream.now
