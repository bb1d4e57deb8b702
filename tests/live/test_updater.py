"""The loop is turned by hand, over a real Redis."""

import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from stream.errors import UnavailableError
from stream.live.answers import Live
from stream.live.catalogue import CatalogueWatch
from stream.live.updater import Updater
from stream.pipeline.catalogue import CATALOGUE
from stream.pipeline.recommend.config import Filters
from stream.pipeline.recommend.item_index import ItemIndex
from stream.store.lease import Lease
from stream.store.view import FITTED, Fitted
from stream.store.view_writer import ViewWriter
from tests.feeds import FIRST_DAY, at, event, random_feed
from tests.live.test_follower import roll_back, saved
from tests.service import eventually


class Copy:
    def __init__(self, store):
        self.live, self.watch = Live(), CatalogueWatch(store.settings)
        self.watch.has_read = True
        self.updater = Updater(self.live, store, self.watch)

    def until(self, condition):
        eventually(lambda: self.updater.turn() or condition())
        return self

    def catch_up(self):
        now = time.time()
        return self.until(lambda: self.live.latest and self.live.latest.as_of >= now)

    def answers(self):
        with self.live.ranking() as (models, _):
            picks = [models.items.recommend(f"user{n}", Filters()) for n in range(15)]
            return picks, models.items.trending(Filters(100)), models.concepts.leading()

    def trending(self):
        _, items, concepts = self.answers()
        return {entry["item"] for entry in items} | {trend.concept for trend in concepts}


def fit(store, fitted):
    lease = Lease(store)
    assert lease.take()
    writer = ViewWriter(store, lease)
    writer.put(FITTED, fitted.page)
    writer.flush()


def test_copy_that_followed_everything_comes_to_answer_as_a_new_one(shelf, monkeypatch):
    monkeypatch.setattr("stream.live.updater._REST_TO_TIDY", 0)
    copy, feed = Copy(shelf.store).catch_up(), random_feed(links=30)
    assert copy.trending() == set()
    for first in range(0, len(feed), 100):
        shelf.count(feed[first : first + 100])
        copy.updater.turn()
        shelf.counts()
    shelf.count([{"control": "forget", "user": "user1", "time": at(8)}, *random_feed(seed=2)[:50]])
    copy.catch_up().until(lambda: copy.live.models.pristine)
    assert copy.answers() == Copy(shelf.store).catch_up().answers()
    assert len(copy.trending()) > 40


def test_counts_that_redis_lost_leave_the_answers_before_they_claim_to_be_current(shelf):
    shelf.count(random_feed(links=30))
    backup = saved(shelf.store)
    shelf.count([event("ann", 11.5, "tag:lost", item="lost")])
    copy = Copy(shelf.store).catch_up()
    assert {"lost", "tag:lost"} <= copy.trending()
    roll_back(shelf.store, backup)
    assert not {"lost", "tag:lost"} & copy.catch_up().trending()


@pytest.mark.parametrize("action", ["forget", "hide"])
def test_erasure_takes_one_turn_and_no_leader(shelf, action):
    own = event("Zed", 11.5, "tag:zeds", item="zeds", handle="Zed_News")
    shelf.count(
        [*random_feed(links=30), own, event("ann", 11.5, "mention:zed_news", "mention:zed")]
    )
    shelf.counts()
    copy, named = (
        Copy(shelf.store).catch_up(),
        {"zeds", "tag:zeds", "mention:zed_news", "mention:zed"},
    )
    assert named <= copy.trending()
    shelf.count([{"control": action, "user": "Zed", "time": at(12)}])
    copy.updater.turn()
    assert not named & copy.trending()
    assert copy.live.snapshot().is_erased("Zed") == (action == "forget")


def test_window_follows_the_events_with_no_leader_but_not_one_users(shelf):
    shelf.count(random_feed(links=30))
    copy = Copy(shelf.store).catch_up()
    shelf.count([event("tester", 400, item="trial")] * 20)
    shelf.count([event(f"user{n}", 40, item="later") for n in range(15)])
    assert copy.catch_up().trending() == {"later"}
    assert copy.live.snapshot().window.end == FIRST_DAY + 41


def test_weights_and_catalogue_reach_a_running_copy(shelf):
    shelf.count(random_feed(links=30))
    copy = Copy(shelf.store).catch_up()
    before, weights = copy.answers(), copy.live.models.items.ranker.weights
    fit(shelf.store, Fitted(weights=(-weights).tolist()))
    assert copy.catch_up().answers()[1][0]["item"] != before[1][0]["item"]

    gone = {"item": "https://example.org/3", "withdrawn": True, "extracted": False}
    assert gone["item"] in copy.trending()
    table = pa.Table.from_pylist([gone | {"concepts": [], "labels": []}], CATALOGUE)
    copy.watch.current = ItemIndex(table)
    copy.updater.turn()
    assert gone["item"] not in copy.trending()


def test_copy_is_not_ready_without_the_counts_the_catalogue_or_news_from_redis(shelf, monkeypatch):
    fit(shelf.store, Fitted(catalogued=True))
    copy = Copy(shelf.store)
    assert "loading" in copy.live.waiting_for
    copy.watch.has_read, copy.watch.fault = False, "Kafka is away."
    copy.until(lambda: "Kafka is away" in copy.live.waiting_for)
    copy.watch.has_read = True
    assert copy.catch_up().live.waiting_for == ""
    monkeypatch.setattr("stream.live.answers._SECONDS_TO_TRUST", 0)
    with pytest.raises(UnavailableError, match="no news from Redis"):
        copy.answers()


def test_large_profiles_at_once_take_the_memory_of_one(shelf):
    names = [[f"tag:{n}-{m}" for m in range(1000)] for n in range(60)]
    shelf.count([event("bot", 0, *concepts) for concepts in names])
    live = Copy(shelf.store).catch_up().live

    def concepts(_):
        snapshot = live.snapshot()
        with live.room_for(found := [snapshot.find("bot")]):
            return len(snapshot.interests("bot", found[0].table(), snapshot.window, ()).concepts)

    def peak(requests):
        tracemalloc.start()
        with ThreadPoolExecutor(requests) as pool:
            assert set(pool.map(concepts, range(requests))) == {60_000}
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(8) < 1.5 * peak(1)
