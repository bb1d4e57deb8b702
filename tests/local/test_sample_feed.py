import pytest

from stream.events.files.chunk import Chunk
from stream.local.sample_feed import DAYS, FEATURED, START, sample_feed
from stream.pipeline.compute import compute
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.replay import count
from stream.timeline.window import Window

DAY = 86_400


@pytest.fixture(scope="module")
def chunk():
    return Chunk.of_events(sample_feed())


def nearest_circles(chunk, days):
    """For each user, the circles of their three nearest neighbours after `days` days."""
    window = Window(int(START.timestamp()) // DAY + days, 64, DAY)
    lists = compute(count([chunk], DAY).counts, window, SimilarityConfig(top=3)).lists
    users = lists.users.to_pylist()
    return {
        user: {circle(users[neighbour]) for neighbour in neighbours}
        for user, neighbours in zip(users, lists.neighbours, strict=True)
    }


def circle(user):
    return user.partition("-")[0]


def test_feed_is_the_same_on_every_call():
    assert list(sample_feed()) == list(sample_feed())


def test_events_come_in_time_order_with_ids_of_their_own():
    events = list(sample_feed())
    assert events == sorted(events, key=lambda event: event["time"])
    assert len({event["id"] for event in events}) == len(events)


def test_every_record_decodes_as_an_event(chunk):
    assert len(chunk.batch.events) == chunk.batch.records > 2000


def test_featured_users_and_no_others_end_among_new_neighbours(chunk):
    before, after = nearest_circles(chunk, 12), nearest_circles(chunk, DAYS)
    assert all(circles == {circle(user)} for user, circles in before.items())
    assert {user for user, circles in after.items() if circle(user) not in circles} == set(FEATURED)
