from contextlib import closing

from stream.broker.placement import partitions_in_use
from stream.broker.publisher import Outgoing, Publisher
from stream.timeline.progress import InputIdentity
from tests.service import eventually

KEYS = [b"user%d" % number for number in range(100)]
LIST = b'{"window_end": "2025-01-01T00:00:00Z", "final": true}'


def test_tombstones_reach_their_lists_after_partitions_are_added(service):
    service.producer.flush()
    topic = service.settings.lists

    def publish(publisher, revision, keys, value):
        outgoing = [Outgoing(key, value, 1) for key in keys]
        publisher.publish(topic, revision, InputIdentity(), outgoing)

    with closing(Publisher(service.topics)) as publisher:
        publisher.read_published()
        publish(publisher, 1, KEYS, LIST)
        service.topics.ask(lambda admin: admin.create_partitions({topic: 7}))
        producer = publisher._writer.producer
        eventually(lambda: len(producer.partitions_for(topic)) == 7)
        publish(publisher, 2, KEYS[:50], None)
    with closing(Publisher(service.topics)) as successor:
        assert successor.read_published().digests[topic].keys() == set(KEYS[50:])
        publish(successor, 3, KEYS[50:], None)
    assert len({(record.key, record.partition) for record in service.read(topic)}) == len(KEYS)
    assert service.lists() == {}


def test_empty_topic_uses_all_partitions_and_scattered_keys_fit_none():
    assert partitions_in_use({}, 7) == 7
    assert partitions_in_use(dict.fromkeys(KEYS, 2), 7) is None
