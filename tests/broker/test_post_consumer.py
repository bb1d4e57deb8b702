import time
from contextlib import closing

from kafka import TopicPartition

from stream.broker.post_consumer import PostConsumer
from tests.service import eventually


def fill(service, number):
    service.topics.create_missing([service.settings.posts])
    for _ in range(number):
        service.producer.send(service.settings.posts, b"{}").get(30)


def test_a_consumer_that_is_busy_between_short_polls_still_joins_its_group(service):
    fill(service, 1)
    with closing(PostConsumer(service.topics)) as source:
        assert len(eventually(lambda: time.sleep(0.1) or source.poll(0.001, paused=False), 20)) == 1


def test_a_paused_consumer_reads_nothing_until_it_goes_on(service):
    fill(service, 1)
    with closing(PostConsumer(service.topics)) as source:
        eventually(lambda: source.poll(0.1, paused=False))
        fill(service, 1)
        assert source.poll(0.5, paused=True) == []
        assert len(eventually(lambda: source.poll(0.1, paused=False))) == 1


def test_posts_that_expired_unread_are_reported(make_service, monkeypatch):
    service, errors = make_service(partitions=1), []
    monkeypatch.setattr(
        "stream.broker.post_consumer.log.error", lambda text, *a: errors.append(text % a)
    )
    fill(service, 1)
    with closing(PostConsumer(service.topics)) as source:
        source.finish(eventually(lambda: source.poll(0.1, paused=False)))
        source.commit()
    fill(service, 3)
    expired = {TopicPartition(service.settings.posts, 0): 3}
    service.topics.ask(lambda admin: admin.delete_records(expired))
    with closing(PostConsumer(service.topics)) as source:
        assert [r.offset for r in eventually(lambda: source.poll(0.1, paused=False))] == [3]
    assert len(errors) == 1
    assert "partition 0: 2 posts expired unread" in errors[0]
