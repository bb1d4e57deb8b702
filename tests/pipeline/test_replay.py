import pytest

from stream.pipeline.replay import choose_window
from stream.settings import Settings
from tests.feeds import FIRST_DAY, START, as_rows, batch_outputs, event, random_feed, replayed


def test_each_mention_carries_the_whole_seconds_since_its_interval_began():
    times = [START, START + 59.9, START + 86_399.5, START + 86_400]
    rows = replayed([{"user": "ann", "time": time, "item": "a"} for time in times]).counts
    assert rows["interval"].to_pylist() == [FIRST_DAY] * 3 + [FIRST_DAY + 1]
    assert rows["second"].to_pylist() == [0, 59, 86_399, 0]


def test_not_this_leaves_a_row_of_count_0_for_its_item_and_nothing_else():
    more = {"title": "A title", "handle": "Ann", "weight": 0}
    counted = replayed([event("ann", 0.5, "tag:a", item="a", **more), event("ann", 0, "b", **more)])
    assert as_rows(counted.counts) == {("ann", "item:a", FIRST_DAY): (0, 43_200)}


def test_not_this_is_no_activity_and_makes_nobody_a_member_of_the_window():
    feed = random_feed(links=20)
    declined = [event(f"other{n}", 14, item="https://example.org/1", weight=0) for n in range(20)]
    declined += [event("other0", 11, item="https://example.org/2", weight=0)]
    counted, plain, end = replayed(feed + declined), replayed(feed), FIRST_DAY + 12
    assert choose_window(counted, None, 64, "feed", pytest.fail).end == end
    assert batch_outputs(counted, Settings(), end) == batch_outputs(plain, Settings(), end)


def rows(users, days):
    return [event(user, day, "tag:a") for day in days for user in users.split()]


UNSET = {"user": "x", "time": 0, "item": "a"}


@pytest.mark.parametrize(
    ("feed", "last_day"),
    [
        (rows("ann bob cy di", [2, 13]), 13),
        (rows("ann bob cy di", [1, 2, 13, 14]), 14),
        ([*rows("ann bob", [9]), UNSET], 9),
        ([*rows("ann", range(9)), UNSET, UNSET], 8),
        (rows("ann", range(60)), 59),
        (rows("ann", [*range(60), 400]), 59),
        (rows("ann bob", range(60)), 59),
        (rows("ann bob", range(5)) + rows("ann", range(5, 30)) * 5, 29),
        (rows("ann bob cy", [0, 1]) + rows("tester", [400] * 10), 1),
        (rows("ann", range(30)) + rows("tester", [400] * 500), 29),
        (random_feed() + rows("tester", [400] * 50) + rows("a b c", [401]), 11),
        (random_feed() + rows("tester", range(12, 25)), 14),
        (random_feed() + rows("ann bob", range(12, 90)), 89),
    ],
)
def test_default_window_ends_with_the_bulk_of_the_rows_and_not_with_one_users(feed, last_day):
    assert replayed(feed).default_end(64) == FIRST_DAY + last_day + 1
