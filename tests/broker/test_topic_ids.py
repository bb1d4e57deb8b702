"""A broker without topic ids, which a real one becomes for a client that speaks Kafka 2.7."""

import json

import pytest
from kafka import KafkaAdminClient

from stream.admin.checks import prepare, run_checks
from stream.broker.writer import Writer
from stream.errors import StreamError, UnavailableError
from stream.offsets import NO_ID, Mark, Partition
from stream.store.state import STATE, mark_field, mark_text, read_state
from stream.timeline.progress import InputIdentity
from tests.feeds import random_feed
from tests.service import eventually


def test_broker_that_speaks_of_no_ids_is_refused_by_check_roles_and_writers(make_service):
    settings = make_service(kafka_options={"api_version": (2, 7)}).settings
    (fault,) = [found.message for found in run_checks(settings) if found.level == "error"]
    assert "Kafka 2.8 or later" in fault
    for start in (prepare, lambda settings: Writer(settings).producer):
        with pytest.raises(StreamError, match="gives its topics no ids") as refused:
            start(settings)
        assert not isinstance(refused.value, UnavailableError), "a role would wait for ever"


def test_new_broker_that_leaves_the_ids_blank_is_refused(service, monkeypatch):
    prepare(service.settings)
    describe = KafkaAdminClient.describe_topics
    monkeypatch.setattr(
        KafkaAdminClient,
        "describe_topics",
        lambda *arguments: [topic | {"topic_id": None} for topic in describe(*arguments)],
    )
    with pytest.raises(StreamError, match="gives its topics no ids"):
        prepare(service.settings)


def count_without_ids(service, size):
    """Leaves the marks as version 0.1.0 wrote them on such a broker."""
    service.send(random_feed(size=size))
    service.start("ingest").drain()
    service.stop()
    with service.store.redis() as client:
        for number, shard in enumerate(read_state(service.store).shards):
            for partition, mark in shard.marks.items():
                text = mark_text(mark._replace(topic_id=NO_ID))
                client.hset(service.store.key(number, STATE), mark_field(partition), text)


def ids_in_marks(service):
    return {m.topic_id for shard in read_state(service.store).shards for m in shard.marks.values()}


@pytest.mark.parametrize("offsets_expired", [False, True])
def test_marks_saved_without_an_id_hold_once_ids_appear(service, offsets_expired):
    count_without_ids(service, 300)
    if offsets_expired:
        service.topics.ask(lambda admin: admin.delete_groups([service.settings.group_id]))
    assert service.status().lag == 0
    service.send(random_feed(size=50))
    service.start("ingest").drain()
    service.until(lambda: NO_ID not in ids_in_marks(service))
    assert sum(service.records().values()) == 350


def test_topic_made_again_while_its_marks_had_no_id_is_read_from_its_beginning(service):
    count_without_ids(service, 300)
    topic = service.settings.events
    service.topics.ask(lambda admin: admin.delete_topics([topic]))
    eventually(lambda: service.topics.find(topic) is None)
    service.topics.create_missing([topic])
    producer = service.new_producer()
    for event in random_feed(size=200):  # one partition grows past its mark
        producer.send(topic, json.dumps(event).encode(), partition=0)
    producer.flush()
    service.start("ingest").until(lambda: NO_ID not in ids_in_marks(service))
    service.drain()
    assert sum(service.records().values()) == 500


def test_first_id_of_a_topic_is_no_replacement():
    ends = {Partition("events", 0): Mark("0a1b2c3d-0000", 5)}
    assert InputIdentity(NO_ID).seeing(ends, 99) == InputIdentity("0a1b2c3d", 0)
    assert InputIdentity("ffffffff").seeing(ends, 99).replaced_at == 99
