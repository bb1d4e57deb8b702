"""End offsets from known leaders, held to kafka-python's public path on a real broker."""

import pytest
from kafka import TopicPartition
from kafka.protocol.consumer import OffsetSpec

from stream.broker.internals.offsets import ends_at_leaders
from stream.errors import UnavailableError
from stream.offsets import Mark
from tests.feeds import random_feed


def ends_publicly(topics, name, isolation="read_committed"):
    topic = topics.describe(name)
    specs = {TopicPartition(*partition): OffsetSpec.LATEST for partition in topic.partitions}
    found = topics.ask(lambda admin: admin.list_partition_offsets(specs, isolation))
    return {p: Mark(topic.id, found[TopicPartition(*p)].offset) for p in topic.partitions}


def test_ends_of_several_topics_take_two_requests_and_respect_an_open_transaction(
    make_service, monkeypatch
):
    service = make_service(kafka_options={"metadata_max_age_ms": 600_000})  # or it adds requests
    service.send(random_feed(size=20))
    topics, names = service.topics, [service.settings.events, service.settings.controls]
    producer = service.new_producer(transactional_id=service.settings.name)
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(names[0], b"{}").get(30)

    manager, sent = topics.ask(lambda admin: admin._manager), []
    send = manager.send

    def noted(request, **options):
        sent.append(type(request).__name__)
        return send(request, **options)

    monkeypatch.setattr(manager, "send", noted)
    for isolation, records in ("read_committed", 20), ("read_uncommitted", 21):
        sent.clear()
        ends = topics.ends_of(topics.describe_all(names).values(), isolation)
        assert sent == ["MetadataRequest", "ListOffsetsRequest"]
        assert sum(end.offset for end in ends.values()) == records
        events, controls = (ends_publicly(topics, name, isolation) for name in names)
        assert ends == events | controls
    producer.abort_transaction()


@pytest.mark.parametrize("leader", [-1, 7], ids=["none", "gone"])
def test_leader_that_is_out_of_date_is_looked_up_again(service, leader):
    service.send(random_feed(size=20))
    topics, name = service.topics, service.settings.events
    topic = topics.describe(name)
    stale = topic._replace(leaders=topic.leaders | {topic.partitions[1]: leader})
    assert topics.ends_of([stale]) == ends_publicly(topics, name)


def test_refusal_by_a_broker_is_never_taken_for_an_offset(service):
    service.send(random_feed(size=1))
    leaders = service.topics.describe(service.settings.events).leaders
    partition, leader = leaders.popitem()
    leaders[partition._replace(partition=99)] = leader
    assert service.topics.ask(lambda a: ends_at_leaders(a, leaders, "read_committed")) is None


def test_missing_topic_among_several_is_named(service):
    service.send(random_feed(size=1))
    with pytest.raises(UnavailableError, match="has no topic absent"):
        service.topics.describe_all([service.settings.events, "absent"])
