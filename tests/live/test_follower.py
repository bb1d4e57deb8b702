import random
from collections import Counter

import pyarrow as pa
import pytest

from stream.errors import UnavailableError
from stream.events.digests import user_digest
from stream.live import follower as following
from stream.live.follower import Follower
from stream.pipeline.counts import COUNTS
from stream.store.format import open_store
from stream.store.sealing import Sealer, freeze
from tests.feeds import FIRST_DAY, as_rows, at, event, random_feed, replayed
from tests.store.test_counting import AWKWARD, tangled_feed
from tests.store.test_format import restore


class Listener:
    """A follower, with all that it has loaded or been told since."""

    def __init__(self, store):
        self.follower, self.told, self.lost_through = Follower(store), [], -1
        self.catch_up()
        self.told = self.copied()

    def turn(self):
        changes = self.follower.turn()
        self.told += changes.rows
        self.lost_through = max(self.lost_through, changes.lost_through)

    def catch_up(self):
        self.turn()
        while not self.follower.caught_up:
            self.turn()

    def copied(self):
        return [rows for copy in self.follower.copies for rows in copy.counts()]

    def rows(self, batches):
        """Without what a `forget` covers."""
        erasures = self.follower.erasures
        kept = [b.filter(erasures.survives(b["user"], b["interval"].to_numpy())) for b in batches]
        return as_rows(pa.Table.from_batches(kept, COUNTS))


@pytest.mark.parametrize("seed", range(12))
def test_each_count_is_told_once_however_batches_seals_and_turns_fall(
    make_shelf, monkeypatch, seed
):
    monkeypatch.setattr("stream.store.following._PAGE_BYTES", 1 + 5000 * (seed % 2))
    monkeypatch.setattr(following, "_SECONDS_TO_RELOAD", seed % 3)
    rng, shelf = random.Random(seed), make_shelf(shards=2)
    feed, read_blocks = tangled_feed(rng), following.read_blocks

    def disturb():
        for _ in range(rng.randrange(7)):
            shelf.count(feed[shelf.offset : shelf.offset + rng.randrange(1, 4)])
        if rng.random() < 0.3:
            shelf.counts()
        elif rng.random() < 0.3:
            freeze(shelf.store, rng.randrange(2), token=1, oldest=0)

    def disturbed(*arguments):
        if rng.random() < 0.3:
            disturb()
        return read_blocks(*arguments)

    disturb()
    listener = Listener(shelf.store)
    monkeypatch.setattr(following, "read_blocks", disturbed)
    while shelf.offset < len(feed):
        disturb()
        for _ in range(rng.randrange(3)):
            listener.turn()
    listener.catch_up()

    expected = as_rows(replayed(feed).counts)
    assert listener.rows(listener.told) == expected
    assert listener.rows(listener.copied()) == expected
    assert listener.lost_through == -1
    for user in AWKWARD:
        erased, own = listener.follower.erasures.forgotten.get(user_digest(user), -1), Counter()
        for copy in listener.follower.copies:
            for row in copy.of_user(user, erased).table().to_pylist():
                own[user, row["concept"], row["interval"]] += row["count"]
        assert dict(own) == {key: row[0] for key, row in expected.items() if key[0] == user}


def saved(store):
    with store.redis() as redis:
        return {key: redis.dump(key) for key in redis.keys(f"{store.settings.name}:*")}


def roll_back(store, keys):
    with store.redis() as redis:
        redis.delete(*saved(store))
        for key, value in keys.items():
            redis.restore(key, 0, value)


@pytest.mark.parametrize("sealed", [False, True])
def test_batch_that_redis_lost_and_replaced_unseen_is_noticed(make_shelf, sealed):
    shelf, feed = make_shelf(shards=1), random_feed()
    shelf.count(feed)
    backup = saved(shelf.store)
    shelf.count([event("ann", 3, "tag:lost")])
    listener = Listener(shelf.store)
    roll_back(shelf.store, backup)
    shelf.count(other := [event("ann", 3, "tag:kept")], first=len(feed))
    if sealed:
        shelf.counts()
    listener.catch_up()
    assert listener.lost_through == FIRST_DAY + 3
    assert listener.rows(listener.copied()) == as_rows(replayed(feed + other).counts)


def test_emptied_redis_empties_the_copy_but_shows_nothing_that_was_hidden(shelf, monkeypatch):
    shelf.count([*random_feed(), {"control": "hide", "user": "user1", "time": at(0)}])
    shelf.counts()
    listener = Listener(shelf.store)
    hidden = listener.follower.erasures.hidden
    roll_back(shelf.store, {})
    listener.catch_up()
    assert (listener.copied(), listener.lost_through) == ([], FIRST_DAY + 11)
    assert listener.follower.erasures.hidden == hidden != set()
    monkeypatch.setattr(following, "_SECONDS_TO_MISS_A_MARKER", 0)
    listener.catch_up()
    assert not listener.follower.erasures


def test_expired_intervals_leave_the_copy(shelf):
    shelf.count(feed := random_feed())
    listener = Listener(shelf.store)
    Sealer(shelf.store).seal_all(FIRST_DAY + 5)
    listener.catch_up()
    assert listener.rows(listener.copied()) == as_rows(replayed(feed).counts, FIRST_DAY + 5)


def test_store_of_format_1_is_followed_once_it_is_upgraded(make_shelf):
    shelf = make_shelf(shards=2)
    restore(shelf.store)
    with pytest.raises(UnavailableError, match="format 1 until"):
        Listener(shelf.store)
    open_store(shelf.store)
    listener = Listener(shelf.store)
    assert listener.rows(listener.copied()) == as_rows(shelf.table()) != {}
