import random

from hypothesis import given
from hypothesis import strategies as st

from stream.timeline.clock import WITNESSES, Clock

DAY = 86_400
NOW = 2000 * DAY
LAST_YEAR = NOW - 365 * DAY


class Stream:
    """A clock with the events counted so far and a wall clock."""

    def __init__(self):
        self.clock, self.events, self.now = Clock(), [], NOW

    def count(self, *times):
        self.events += times
        return self.wait(0)

    def wait(self, seconds, drained=True):
        self.now += seconds
        self.clock = self.clock.advance(
            sorted(self.events)[-WITNESSES:],
            len(self.events),
            drained_at=self.now if drained else 0,
            now=self.now,
            idle=30,
            interval=DAY,
        )
        return self.clock.time


def minutes(start, how_many=20):
    return [start + 60 * n for n in range(how_many)]


def test_time_is_that_of_the_tenth_newest_event():
    assert Stream().count(*minutes(LAST_YEAR)) == LAST_YEAR + 600


def test_time_is_the_oldest_event_while_there_are_fewer_than_ten():
    assert Stream().count(*minutes(LAST_YEAR, 9)) == LAST_YEAR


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
    before = stream.count(*random.Random(seed).sample(range(NOW), WITNESSES))
    for time, pause in steps:
        assert before <= (before := stream.count(time)) <= stream.now
        assert before <= (before := stream.wait(pause)) <= stream.now
