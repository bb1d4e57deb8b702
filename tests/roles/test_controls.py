"""Controls outlast the input's retention, Redis, `reset` and a change of name."""

import json
import struct

import pytest
from kafka import TopicPartition

from stream.admin.checks import prepare, run_checks
from stream.admin.reset import reset_service
from stream.errors import StreamError
from stream.events.digests import item_digest, user_digest
from stream.settings import Settings
from stream.store.counting import Ledger
from stream.store.markers import read_erasures
from stream.store.state import read_state
from tests.feeds import FIRST_DAY, at, event, random_feed
from tests.service import eventually

STORY = "https://example.org/3"
CLICKS = random_feed(links=8)
CONTROLS = [
    {"control": "forget", "user": "user3", "time": at(12)},
    {"control": "hide", "user": "user4", "time": at(12)},
    {"control": "hide", "item": STORY, "time": at(12)},
    # The later one is written first.
    {"control": "show", "user": "user5", "time": at(12)},
    {"control": "hide", "user": "user5", "time": at(11)},
]


@pytest.fixture
def reading(make_service):
    """A service whose clicks are on someone else's topic, where they stay."""
    theirs = make_service()
    theirs.send(CLICKS)
    return make_service(input_topics=theirs.settings.events)


def empty_redis(service):
    with service.store.redis() as redis:
        redis.delete(*redis.keys(f"{service.settings.name}:*"))


def expire_events(service):
    ends = service.topics.ends(service.settings.events)
    offsets = {TopicPartition(*partition): end.offset for partition, end in ends.items()}
    service.topics.ask(lambda admin: admin.delete_records(offsets))


def assert_erased(service):
    erasures = read_erasures(service.store)
    assert erasures.forgotten[user_digest("user3")] == FIRST_DAY + 12
    assert {user_digest("user4"), item_digest(STORY)} <= erasures.hidden
    assert user_digest("user5") not in erasures.hidden


def test_controls_are_back_before_a_rebuilt_redis_counts_or_publishes(reading, monkeypatch):
    reading.start(accept_gap=True).send(CONTROLS)
    reading.settle()
    published = {record.partition: record.offset for record in reading.read()}
    expire_events(reading)
    count, checked = Ledger.count, []

    def checking(ledger, batch, *arguments, **options):
        result = count(ledger, batch, *arguments, **options)
        if len(batch.events):
            checked.append(assert_erased(reading))
        return result

    monkeypatch.setattr(Ledger, "count", checking)
    empty_redis(reading)
    reading.assert_equals_replay(CLICKS + CONTROLS)
    assert checked
    again = [r.value for r in reading.read() if r.offset > published[r.partition]]
    assert again
    assert not [value for value in again if b"user3" in value]
    kept = b" ".join(r.key + r.value for r in reading.read(reading.settings.controls))
    assert b"user" not in kept


def test_controls_outlast_reset_with_events_even_if_ingest_never_read_them(reading, make_service):
    reading.start("ingest").send(CONTROLS[:2])
    reading.drain()
    reading.stop()
    reading.send(CONTROLS[2:])
    reset_service(reading.store, reading.topics, events=True)
    assert reading.read(reading.settings.events) == []
    make_service(**reading.values, shards=5).start().assert_equals_replay(CLICKS + CONTROLS)


def as_first_release(service):
    """Markers where version 0.1.0 put them, with no controls topic."""
    store, name = service.store, service.settings.name

    def field(digest):
        return digest.to_bytes(8, "little")

    with store.redis() as redis:
        stamp = {"format": 1, "interval": 86_400, "shards": 16}
        redis.set(f"{name}:{{leader}}:format", json.dumps(stamp))
        user = user_digest("user3")
        redis.hset(store.key(user % 16, "forgotten"), field(user), FIRST_DAY + 12)
        for digest, shard, action in (
            (user_digest("user4"), user_digest("user4") % 16, b"h"),
            (user_digest("user5"), user_digest("user5") % 16, b"s"),
            (item_digest(STORY), 0, b"h"),
        ):
            redis.hset(store.key(shard, "hidden"), field(digest), struct.pack("<cd", action, 1e9))


def test_controls_of_the_first_release_are_carried_over_and_can_be_undone(service):
    as_first_release(service)
    service.start("ingest").send([{"control": "hide", "user": "user5", "time": 1e9 - 1}])
    service.drain()
    assert_erased(service)
    service.send([{"control": "show", "item": STORY, "time": at(0)}])
    service.drain()
    assert item_digest(STORY) % 16
    assert item_digest(STORY) not in read_erasures(service.store).hidden

    before = read_erasures(service.store)
    expire_events(service)
    empty_redis(service)
    service.until(lambda: read_erasures(service.store) == before)


def test_error_that_advises_another_name_says_how_to_keep_the_controls(make_service):
    old = make_service()
    as_first_release(old)
    with pytest.raises(StreamError, match=r"another --name with --controls-topic") as error:
        prepare(Settings(**old.values | {"shards": 4}))
    topic = str(error.value).split("--controls-topic ")[1].split(",")[0]
    renamed = make_service(controls_topic=topic, shards=4).start("ingest")
    renamed.send(CLICKS)
    renamed.drain()
    assert_erased(renamed)


def test_controls_topic_that_is_made_again_is_filled_from_redis(service):
    service.start("ingest").send(CONTROLS)
    service.drain()
    name = service.settings.controls
    service.until(lambda: read_state(service.store).reaches(service.topics.ends(name)))
    service.topics.ask(lambda admin: admin.delete_topics([name]))
    eventually(lambda: service.topics.find(name) is None)
    service.topics.create_missing([name])
    service.until(lambda: len(service.read(name)) >= 7)
    service.stop()
    expire_events(service)
    empty_redis(service)
    service.start("ingest").send(CLICKS)
    service.drain()
    assert_erased(service)


def test_controls_topic_that_would_expire_is_refused(service):
    request = {service.settings.controls: {"num_partitions": 1}}
    service.topics.ask(lambda admin: admin.create_topics(request, wait_for_metadata=True))
    with pytest.raises(StreamError, match="would come back") as error:
        prepare(service.settings)
    assert ("error", str(error.value)) in run_checks(service.settings)


def test_handle_and_title_go_with_their_user_in_any_order_and_stay_gone(make_service):
    service = make_service(preview=True, every="1d", min_active=1)
    talk = [
        event(user, day, "tag:ai", "mention:first", "mention:second")
        for user in ("ann", "bob")
        for day in (1, 2, 3, 4, 5.5)
    ]
    service.send([*talk, event("bob", 5, item=STORY)])
    service.send([event("id1", 5, item=STORY, title="A secret", handle="First")])
    service.start(accept_gap=True).settle()

    def published():
        return repr([service.lists(), service.recommendations()])

    for text in ("mention:first", "mention:second", "A secret"):
        assert text in published()
    service.send([{"control": "forget", "user": user, "time": at(6)} for user in ("id1", "id2")])
    service.settle()
    assert not [text for text in ("mention:first", "A secret") if text in published()]
    service.send([event("id2", 5, "tag:late", handle="Second")])
    service.settle()
    assert "mention:" not in published()

    expire_events(service)
    empty_redis(service)
    service.send(talk)
    service.until(lambda: service.progress.last)
    service.settle()
    assert "tag:ai" in published()
    assert "mention:" not in published()
