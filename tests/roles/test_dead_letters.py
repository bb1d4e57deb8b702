import json
import random
import time

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource

from stream.admin.reset import reset_service
from stream.broker.controls import ControlWriter
from stream.broker.resend import resend
from tests.feeds import at, event, random_feed

BAD = {
    b'{"user": "ann", "time": ': "JSON",
    b'{"user": ["ann"], "time": "2025-01-01T00:00:00Z"}': "user",
    b'{"user": "ann", "time": "yesterday", "concepts": ["a"]}': "time",
    b'{"user": "\xff\xfe", "time": "2025-01-01T00:00:00Z"}': "",
    b"[" * 100_000: "",
    b'{"user": null, "time": null}': "user",
    json.dumps(event("ann", 0, *["a"] * 1001)).encode(): "concepts",
    json.dumps(event("a" * 257, 0, "a")).encode(): "user",
}


def letters(service):
    return service.read(service.settings.dead_letters)


def set_limit(service, topic, limit):
    resource = ConfigResource("topic", topic, {"max.message.bytes": str(limit)})
    service.topics.ask(lambda admin: admin.alter_configs([resource]))
    service.until(lambda: service.topics.configs(topic)["max.message.bytes"] == str(limit))


def test_bad_records_keep_their_bytes_and_place_and_every_outcome_adds_up(make_service):
    service = make_service(intervals=16)
    feed = random_feed(ids=True)
    service.start().send([*feed[:200], *BAD, None, *feed[200:], *feed[:5]])
    service.send([event("ann", 3), {"control": "forget", "user": "gone", "time": feed[-1]["time"]}])
    service.settle()
    service.send([event("gone", 3, "tag:1"), event("ann", -100, "tag:1")])
    service.assert_equals_replay()
    assert service.records() == {
        "counted": 400,
        "duplicate": 5,
        "expired": 1,
        "forgotten": 1,
        "skipped": 1,
        "control": 1,
        "dead_lettered": len(BAD) + 1,
    }
    written = {(r.partition, r.offset): r.value for r in service.read(service.settings.events)}
    assert {letter.value for letter in letters(service)} == {*BAD, b""}
    for letter in letters(service):
        headers = {name: value.decode() for name, value in letter.headers}
        assert headers["topic"] == service.settings.events
        assert letter.value == (written[int(headers["partition"]), int(headers["offset"])] or b"")
        assert headers["reason"]
        assert BAD.get(letter.value, "empty") in headers["reason"]


def test_record_of_any_size_is_cut_to_what_the_dead_letter_topic_takes(service):
    service.start()
    set_limit(service, service.settings.events, 20 << 20)
    set_limit(service, service.settings.dead_letters, 100_000)
    huge = random.Random(1).randbytes(15 << 20)
    service.send([huge, b"small", *random_feed()], partition=0)
    service.assert_equals_replay()
    small, *_, cut = sorted(letters(service), key=lambda letter: len(letter.value))
    assert cut.value == huge[:65_536]
    assert dict(cut.headers)["cut-from-bytes"] == b"%d" % len(huge)
    assert small.value == b"small"


def test_dead_letters_are_listed_and_sent_again_once(make_service):
    service = make_service().start("ingest")
    service.producer.flush()
    soon = {"user": "ann", "time": time.time() + 303, "concepts": ["tag:early"]}
    service.send([soon, b"\x1b[31m[red]\xff"])
    service.drain()
    listed = [
        json.loads(line) for line in service.command("dead-letters", "--json").stdout.splitlines()
    ]
    assert {letter["value"] for letter in listed} == {json.dumps(soon), "\x1b[31m[red]\ufffd"}
    assert "\x1b" not in service.command("dead-letters").stdout

    time.sleep(max(soon["time"] - 299 - time.time(), 0))
    for resent in (2, 1):
        done = service.command("dead-letters", "--resend", "--json")
        assert json.loads(done.stdout) == {"resent": resent, "cut": 0}
        service.drain()
    assert service.records() == {"counted": 1, "dead_lettered": 4}

    # A rebuild writes every letter again, and only the last one has not been resent.
    with service.store.redis() as redis:
        redis.delete(*redis.keys(f"{service.settings.name}:*"))
    service.drain()
    assert json.loads(service.command("dead-letters", "--resend", "--json").stdout)["resent"] == 1


def test_letters_from_a_mapped_topic_are_counted_once_the_mapping_is_put_right(make_service):
    theirs = make_service()
    theirs.send([{"who": "ann", "tags": ["ai"]}, {"tags": ["ai"]}])
    mapping = {"user": "person", "concepts": {"tag": "tags"}}
    service = make_service(input_topics=theirs.settings.events, input=mapping).start("ingest")
    service.drain()
    assert service.records() == {"dead_lettered": 2}

    service.values["input"] = mapping | {"user": "who"}
    for resent in (2, 1):
        done = service.command("dead-letters", "--resend", "--json")
        assert json.loads(done.stdout) == {"resent": resent, "cut": 0}
    service.drain()
    assert service.records() == {"counted": 1, "dead_lettered": 2}
    assert len(service.read(theirs.settings.events)) == 2


def wrongly_mapped(make_service):
    """A service that has refused one click without an id, and whose mapping is now right."""
    theirs = make_service(partitions=1)
    theirs.send([{"who": "ann", "tags": ["ai"]}])
    mapping = {"user": "person", "concepts": {"tag": "tags"}}
    wrong = make_service(input_topics=theirs.settings.events, input=mapping).start("ingest")
    wrong.drain()
    wrong.stop()
    return make_service(**wrong.values | {"input": mapping | {"user": "who"}})


@pytest.mark.parametrize("steps", [("resend", "reset"), ("reset", "resend")], ids=" then ".join)
def test_resent_event_and_its_original_read_again_count_once(make_service, steps):
    service = wrongly_mapped(make_service)
    for step in steps:
        if step == "reset":
            reset_service(service.store, service.topics, events=False)
        else:
            assert resend(service.topics).sent == 1
    service.start("ingest").drain()
    assert service.records() == {"counted": 1, "duplicate": 1}


def test_resending_needs_no_group_and_may_be_interrupted(service, monkeypatch):
    service.producer.flush()  # makes the topics, which can take longer than the event is early
    soon = {"user": "ann", "time": time.time() + 303, "concepts": ["tag:early"]}
    service.send([soon])
    service.start("ingest").drain()
    time.sleep(max(soon["time"] - 299.5 - time.time(), 0))
    with monkeypatch.context() as crashing:
        crashing.setattr(ControlWriter, "save_resent", lambda *_: None)
        assert resend(service.topics).sent == 1
    assert resend(service.topics).sent == 1
    group = f"{service.settings.group_id}.dead-letters"
    assert not service.topics.ask(lambda admin: admin.list_group_offsets(group)).get(group)
    assert resend(service.topics).sent == 0
    service.drain()
    assert service.records() == {"counted": 1, "duplicate": 1, "dead_lettered": 1}


def test_letters_that_the_first_release_has_resent_are_not_sent_again(service):
    service.start("ingest").send([b"bad"])
    service.drain()
    ends = service.topics.ends(service.settings.dead_letters)
    offsets = {TopicPartition(*p): OffsetAndMetadata(end.offset, "", -1) for p, end in ends.items()}
    group = f"{service.settings.group_id}.dead-letters"
    service.topics.ask(lambda admin: admin.alter_group_offsets(group, offsets))
    assert resend(service.topics).sent == 0


def test_forgotten_users_letters_are_not_listed_or_resent(service):
    theirs = [b'{"user": "ann", "time": ', b'{"did": "ann", "kind": "secret"}']
    service.start("ingest").send([*theirs, b'{"user": "bob", "about": "ann"}'])
    # So long ago that Redis would keep no marker of it.
    service.send([{"control": "forget", "user": "ann", "time": at(-999)}])
    service.drain()
    listed = service.command("dead-letters", "--json").stdout.splitlines()
    shown = sorted((one["value"], bool(one["value_base64"])) for one in map(json.loads, listed))
    assert shown == [("", False), ("", False), ('{"user": "bob", "about": "ann"}', True)]

    service.send([{"control": "forget", "user": "ann", "time": time.time() + 1}])
    service.drain()
    resend(service.topics)
    written = [record.value for record in service.read(service.settings.events)]
    assert list(map(written.count, theirs)) == [1, 1]


def test_mapped_letter_is_resent_unless_it_is_or_stays_possibly_a_forgotten_users(make_service):
    theirs = make_service()
    clicks = [{"who": "ann"}, {"who": "bob", "via": "ann"}, {"by": "ann"}]
    theirs.send([click | {"tags": ["ai"]} for click in clicks])
    mapping = {"user": "person", "concepts": {"tag": "tags"}}
    wrong = make_service(input_topics=theirs.settings.events, input=mapping).start("ingest")
    wrong.send([{"control": "forget", "user": "ann", "time": time.time() + 1}])
    wrong.drain()
    assert (
        resend(make_service(**wrong.values | {"input": mapping | {"user": "who"}}).topics).sent == 1
    )
    assert [r.key for r in wrong.read(wrong.settings.events) if r.key] == [b"bob"]
    assert len(letters(wrong)) == 3
