"""Losing Redis or parts of the input. tests/chaos has the crashes and the outages."""

import logging
import shutil
import subprocess
import time

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from stream.broker import publisher
from stream.errors import UnavailableError
from stream.local.downloads import REDIS
from stream.local.kafka import KafkaServer
from stream.local.redis import RedisServer
from stream.local.servers import local_servers
from tests.feeds import at, encoded, event, random_feed, similar
from tests.service import eventually


def empty_redis(service):
    with service.store.redis() as redis:
        redis.delete(*redis.keys(f"{service.settings.name}:*"))


def delete_records(service):
    ends = {TopicPartition(*p): end.offset for p, end in service.topics.input_ends().items()}
    service.topics.ask(lambda admin: admin.delete_records(ends))


def remake_topic(service):
    name = service.settings.events
    service.topics.ask(lambda admin: admin.delete_topics([name]))
    eventually(lambda: service.topics.find(name) is None)
    service.topics.create_missing([name])
    service.producer = service.new_producer()


def revisions(service):
    return {message["revision"] for message in service.lists().values()}


def test_emptied_redis_is_rebuilt_on_a_quiet_topic_and_revisions_go_on(service):
    service.start().send(random_feed())
    service.settle()
    before = max(revisions(service))
    empty_redis(service)
    service.assert_equals_replay()
    assert min(revisions(service)) > before
    assert service.records() == {"counted": 400}


def test_rollback_that_breaks_no_connection_is_noticed(service):
    service.start("ingest").send(random_feed())
    service.drain()
    with service.store.redis() as redis:
        pattern = f"{service.settings.name}:{{[0-7]}}:*"
        snapshot = {key: redis.dump(key) for key in redis.keys(pattern)}
        service.send(random_feed(seed=2))
        service.drain()
        with redis.pipeline() as rollback:
            for key, dump in snapshot.items():
                rollback.restore(key, 0, dump, replace=True)
            rollback.execute()
    service.start("refresh").assert_equals_replay()


@pytest.mark.parametrize("lose_input", [delete_records, remake_topic])
def test_publishing_waits_for_accept_gap_when_kafka_no_longer_holds_the_window(service, lose_input):
    service.start().send(random_feed())
    service.settle()
    service.until(lambda: committed(service) == 400)
    service.stop()
    before = service.lists()
    lose_input(service)
    empty_redis(service)
    rest = random_feed(first_day=12, seed=2)
    service.start().send(rest)
    service.until(lambda: "--accept-gap" in service.status().next_close.waiting_for)
    assert service.lists() == before

    service.stop("refresh")
    service.start("refresh", accept_gap=True).assert_equals_replay(rest)
    service.stop("refresh")
    service.start("refresh").send(more := random_feed(first_day=24, seed=3))
    service.assert_equals_replay(rest + more)


def test_offset_out_of_retention_is_logged_and_counted_and_the_stream_goes_on(service, caplog):
    service.start().send(first := random_feed())
    service.settle()
    service.stop("ingest")
    service.send(random_feed(size=70, seed=2))
    delete_records(service)
    service.send(rest := random_feed(seed=3))
    service.start("ingest").assert_equals_replay(first + rest)
    assert service.status().missed == 70
    errors = [record.message for record in caplog.records if record.levelno == logging.ERROR]
    assert any("no longer holds offsets" in message for message in errors)


def test_first_start_on_a_trimmed_topic_is_no_gap(service):
    service.send(random_feed(seed=2))
    delete_records(service)
    service.send(rest := random_feed())
    service.start().assert_equals_replay(rest)
    assert service.status().missed == 0


def test_topic_made_again_is_read_from_its_beginning(service):
    service.start().send(random_feed(size=100))
    service.settle()
    remake_topic(service)
    service.send(random_feed(size=600, seed=2))
    service.assert_equals_replay()
    assert service.records() == {"counted": 700}


def test_added_partitions_are_read(service):
    service.start().send(random_feed())
    service.settle()
    service.topics.ask(lambda admin: admin.create_partitions({service.settings.events: 5}))
    eventually(lambda: len(service.topics.input_ends()) == 5)
    service.producer = service.new_producer()
    service.send(random_feed(seed=2), partition=4)
    service.assert_equals_replay()


def test_aborted_transactions_are_not_counted_and_markers_hold_nothing_back(service):
    service.start()
    producer = service.new_producer(transactional_id=service.settings.name)
    producer.init_transactions()
    for seed, commit in enumerate([True, False, True, False]):
        producer.begin_transaction()
        for value in encoded(feed := random_feed(size=150, seed=seed)):
            producer.send(service.settings.events, value)
        producer.flush()
        (producer.commit_transaction if commit else producer.abort_transaction)()
        service.sent += feed * commit
    service.assert_equals_replay()
    assert service.records() == {"counted": 300}


@pytest.mark.long
def test_compaction_gaps_are_passed_over(make_service, tmp_path):
    with KafkaServer(tmp_path, {"log.cleaner.backoff.ms": "200"}) as kafka:
        service = make_service(kafka=kafka.address, partitions=1)
        name = service.settings.events
        eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
        producer = service.producer
        service.topics.ask(
            lambda admin: admin.alter_configs([ConfigResource("topic", name, eager)])
        )
        for number, value in enumerate(encoded(random_feed(size=601))):
            time.sleep(0.3 * (number == 600))  # the last record starts a new segment
            producer.send(name, value, b"%d" % (number if number % 3 else 0)).get(30)
        eventually(lambda: len(service.read(name)) < 450)
        left = [record.value for record in service.read(name)]
        service.start().assert_equals_replay(left)
        assert service.records() == {"counted": len(left)}
        service.close()


def test_interrupted_close_is_done_again_in_full_with_a_higher_revision(service, monkeypatch):
    monkeypatch.setattr(publisher, "_LISTS_PER_TRANSACTION", 4)
    write, calls = publisher.Writer.write, []

    def failing_third_time(writer, topic, *rest):
        write(writer, topic, *rest)
        calls.append(topic)
        if len(calls) == 3:
            raise UnavailableError("Kafka went away.")

    monkeypatch.setattr(publisher.Writer, "write", failing_third_time)
    service.send(random_feed())
    service.start("ingest").drain()
    service.start("refresh").assert_equals_replay()
    published = [int(dict(record.headers)["revision"]) for record in service.read()]
    assert published.count(min(published)) == 8
    assert min(revisions(service)) > min(published)


def test_new_publisher_fences_the_one_before(service):
    service.producer.flush()
    old, new = publisher.Publisher(service.topics), publisher.Publisher(service.topics)
    with pytest.raises(UnavailableError):
        old.publish(
            service.settings.lists,
            1,
            publisher.InputIdentity(),
            [publisher.Outgoing(b"ann", b"{}", 0)],
        )
    assert service.read() == []
    old.close()
    new.close()


@pytest.mark.long
def test_service_waits_out_both_servers_being_away(make_service):
    with local_servers() as servers:
        service = make_service(kafka=servers.kafka.address, redis=servers.redis.url)
        service.start().send(random_feed())
        service.settle()
        before = similar(service.lists())
        for server in (servers.redis, servers.kafka):
            server.stop()
        time.sleep(2)
        for server in (servers.kafka, servers.redis):
            server.start()
        service.producer = service.new_producer()
        service.send(random_feed(seed=2))
        service.assert_equals_replay()
        assert similar(service.lists()) != before
        service.close()


def test_backup_is_restored_as_documented_while_the_service_runs(make_service, tmp_path):
    with RedisServer(tmp_path) as redis:
        service = make_service(redis=redis.url).start()
        service.send(random_feed())
        service.settle()
        backup = [
            REDIS.locate().with_name("redis-cli"),
            "-p",
            str(redis.port),
            "--rdb",
            "backup.rdb",
        ]
        subprocess.run(backup, cwd=tmp_path, check=True, capture_output=True)
        delete_records(service)  # so that only the backup has these
        service.send([*random_feed(seed=2), {"control": "forget", "user": "user3", "time": at(12)}])
        service.settle()

        redis.stop()
        (tmp_path / "backup.rdb").replace(tmp_path / "dump.rdb")
        shutil.rmtree(tmp_path / "appendonlydir")
        redis.arguments += ["--appendonly", "no"]
        redis.start()
        with service.store.redis() as client:
            client.config_set("appendonly", "yes")
        service.assert_equals_replay()
        assert "user3" not in service.lists()
        service.close()


def committed(service):
    group = service.settings.group_id
    offsets = service.topics.ask(lambda admin: admin.list_group_offsets(group))[group]
    return sum(entry.offset for entry in offsets.values())


def waits_for_gap(service):
    return service.until(lambda: "--accept-gap" in service.status().next_close.waiting_for)


@pytest.mark.parametrize("read_before", [True, False], ids=["too old", "never read"])
def test_rebuild_does_not_wait_when_the_deleted_records_do_not_matter(service, read_before):
    service.send(random_feed(first_day=-100 if read_before else 0, seed=2), partition=0)
    if read_before:
        service.start().until(lambda: committed(service) == 400)
        service.stop()
    delete_records(service)
    service.send(feed := random_feed(), partition=1)
    service.start().until(lambda: committed(service) == 800)
    service.settle()
    empty_redis(service)
    service.assert_equals_replay(feed)
    assert service.status().missed == 0


def test_gap_is_seen_without_the_groups_offsets_and_erasure_does_not_wait_for_it(make_service):
    service = make_service(name_sharers=True).start()
    service.send(random_feed(links=60))
    service.settle()
    service.stop()
    delete_records(service)
    empty_redis(service)
    service.start(group=f"{service.settings.name}-new")
    waits_for_gap(service)
    before = similar(service.lists())
    assert len(before) == 15

    service.send([{"control": "forget", "user": "user3", "time": at(12)}])
    service.until(lambda: "user3" not in repr([service.lists(), service.recommendations()]))
    del before["user3"]
    left = {user: [e for e in entries if e["user"] != "user3"] for user, entries in before.items()}
    assert similar(service.lists()) == left
    assert waits_for_gap(service)


def test_lost_redis_does_not_make_strays_the_streams_time(service):
    service.start().send([event("stray", 400 + n, "tag:1") for n in range(9)])
    service.until(service.lists)
    empty_redis(service)
    service.settle()
    service.send(random_feed())
    service.assert_equals_replay()
    assert service.records() == {"counted": 409}


def test_longer_grace_does_not_bring_an_earlier_window_back(make_service):
    service = make_service(intervals=4).start()
    service.send(random_feed())
    service.settle()
    closed = service.progress.closed
    service.stop("refresh")
    service.start("refresh", grace="2d").assert_equals_replay()
    assert service.progress.closed == closed


def test_shorter_window_can_be_undone_and_a_longer_one_waits(make_service):
    service = make_service(intervals=8).start()
    service.send(random_feed())
    service.settle()
    for intervals in (2, 8):
        service.stop("refresh")
        service.start("refresh", intervals=intervals).settle()
    service.assert_equals_replay()
    service.stop("refresh")
    assert waits_for_gap(service.start("refresh", intervals=16))
