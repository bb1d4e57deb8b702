from tests.feeds import FIRST_DAY, START, replayed


def test_each_mention_carries_the_whole_seconds_since_its_interval_began():
    times = [START, START + 59.9, START + 86_399.5, START + 86_400]
    rows = replayed([{"user": "ann", "time": time, "item": "a"} for time in times]).counts
    assert rows["interval"].to_pylist() == [FIRST_DAY] * 3 + [FIRST_DAY + 1]
    assert rows["second"].to_pylist() == [0, 59, 86_399, 0]
