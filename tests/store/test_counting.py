import random

import pytest

from stream.errors import UnavailableError
from stream.store import sealing
from stream.store.counting import MarksMovedError
from stream.store.sealing import freeze
from stream.store.state import OUTCOMES, read_state
from tests.feeds import FIRST_DAY, START, as_counter, as_rows, at, event, random_feed, replayed

AWKWARD = ["ann", "Ann", "a b", "a\x00b", "{0}", "名前", "ÿ", "x" * 256, '"', "7"]


def tangled_feed(rng):
    """Few names, so that ids repeat and controls bite. Records that share an id are identical."""
    pool = [
        event(rng.choice(AWKWARD), rng.randrange(16) / 4, *rng.choices(AWKWARD, k=rng.randrange(4)))
        | {"weight": rng.choice([0, 1, 1, 1000])}
        | ({"id": number} if number % 3 else {})
        | ({"item": rng.choice(AWKWARD)} if number % 4 == 0 else {})
        for number in range(60)
    ]
    pool += [{"control": "forget", "user": rng.choice(AWKWARD), "time": at(day)} for day in (1, 2)]
    return rng.choices([*pool, b"bad"], k=200)


@pytest.mark.parametrize("seed", range(12))
def test_redis_counts_as_replay_does_however_batches_and_seals_fall(make_shelf, seed):
    rng, shelf = random.Random(seed), make_shelf(shards=3)
    feed = tangled_feed(rng)
    while shelf.offset < len(feed):
        # Going back is what a consumer does after a crash.
        first = max(shelf.offset - rng.choice([0, 0, 5]), 0)
        shelf.count(feed[first : first + rng.randrange(6, 40)], first)
        if rng.random() < 0.3:
            shelf.counts()
        elif rng.random() < 0.3:
            freeze(shelf.store, rng.randrange(3), token=1, oldest=0)  # a seal that died
    assert as_rows(shelf.table()) == as_rows(replayed(feed).counts)
    assert sum(map(read_state(shelf.store).total, OUTCOMES)) == len(feed)


@pytest.mark.parametrize("seed", range(4))
def test_redis_keeps_the_same_witnesses_of_the_time_as_replay(make_shelf, seed):
    rng, shelf = random.Random(seed), make_shelf(shards=2)
    users = rng.choices(["ann", "bob", *"cdefgh"], [30, 10 * seed, *[1] * 6], k=300)
    feed = [event(user, rng.random(), item="a", weight=rng.randrange(5)) for user in users]
    for first in range(0, len(feed), 100):
        shelf.count(feed[first : first + 100])
    kept, expected = read_state(shelf.store).newest, replayed(feed).newest
    assert [one.time for one in kept] == [one.time for one in expected]
    assert len({one.user for one in kept}) == len({one.user for one in expected})


def test_consumer_with_stale_marks_writes_nothing(shelf):
    zombie, feed = shelf.ledger(), random_feed()
    shelf.count(feed)
    with pytest.raises(MarksMovedError):
        shelf.count(feed, first=0, ledger=zombie)
    assert shelf.counts() == as_counter(replayed(feed).counts)


def test_sealer_that_was_overtaken_swaps_nothing(shelf, monkeypatch):
    shelf.count(first := random_feed())

    def overtaken(*arguments):
        frozen = freeze(*arguments)
        monkeypatch.undo()
        shelf.count(random_feed(seed=2))
        shelf.counts()
        return frozen

    monkeypatch.setattr(sealing, "freeze", overtaken)
    with pytest.raises(UnavailableError, match="changed while it was being sealed"):
        shelf.counts()
    assert shelf.counts() == as_counter(replayed(first + random_feed(seed=2)).counts)


def test_memory_is_bounded_by_the_window(shelf):
    used = []
    for week in range(12):
        feed = random_feed(size=1500, days=7, users=300, seed=week, first_day=7 * week, ids=True)
        forget = {"control": "forget", "user": f"gone{week}", "time": at(7 * week)}
        shelf.count([*feed, forget])
        shelf.counts(oldest=FIRST_DAY + 7 * week - 7)
        used.append(shelf.bytes_used())
    assert used[-1] < 1.1 * used[2]
    with shelf.store.redis() as redis:
        markers = sum(redis.hlen(shelf.store.key(s, "forgotten")) for s in shelf.store.shards)
    assert markers == 4, "two users, and the mention of each"


def test_user_with_a_million_events_costs_little_more_than_eight_bytes_for_each_id(shelf):
    def events(ids):
        return [b'{"user":"bot","time":%d,"concepts":["tag:a"],"id":%d}' % (START, n) for n in ids]

    for low in range(0, 1_000_000, 50_000):
        shelf.count(events(range(low, low + 50_000)))
    assert shelf.counts() == {("bot", "tag:a", FIRST_DAY): 1_000_000}
    assert shelf.bytes_used() < 11 * 1_000_000
    shelf.count(events(range(0, 1_001_000, 100)))
    assert shelf.counts() == {("bot", "tag:a", FIRST_DAY): 1_000_010}


def test_backlog_of_the_largest_events_is_sealed_in_memory_that_follows_its_components(shelf):
    user, concepts = "u" * 256, [str(number) for number in range(1000)]
    # With the name spelt out for every mention, this would pass what an Arrow array holds.
    for _ in range(86):
        shelf.count([event(user, 0, *concepts)] * 100)
    frozen = [freeze(shelf.store, shard, token=1, oldest=0) for shard in shelf.store.shards]
    held = [len(rows) for one in frozen for parts in one.counts.values() for rows in parts]
    assert sum(held) < 200_000
    assert shelf.counts() == {(user, concept, FIRST_DAY): 8600 for concept in concepts}


def test_counts_and_ids_are_sealed_from_many_pages(make_shelf, monkeypatch):
    monkeypatch.setattr("stream.store.sealing._PAGE_BYTES", 5000)
    shelf, feed = make_shelf(shards=1), random_feed(size=203, ids=True)
    ledger = shelf.ledger()
    for one in feed:
        shelf.count([one], ledger=ledger)
    assert shelf.counts() == as_counter(replayed(feed).counts)
    shelf.count(feed)
    assert shelf.counts() == as_counter(replayed(feed).counts)
