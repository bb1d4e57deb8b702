"""The catalogue on real Kafka: following it, and what it does to the published lists."""

import json
from contextlib import closing

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer

from stream.admin.checks import run_checks
from stream.broker.catalogue.follower import CatalogueFollower
from stream.broker.catalogue.writer import message_of
from stream.broker.writer import Writer
from stream.errors import UnavailableError
from stream.events.catalogue.entries import Entry
from tests.events.registry.stand_in import VALUE, StandIn
from tests.feeds import click_feed, encoded, random_catalogue
from tests.service import command, eventually


def titles(follower):
    return {row["item"]: row["title"] for row in follower.table.to_pylist()}


def offered(service):
    return {entry["item"] for one in service.recommendations().values() for entry in one["items"]}


def test_lists_equal_replay_whenever_the_catalogue_comes_or_changes(make_service, tmp_path):
    service, stories = make_service(), random_catalogue(links=40)
    service.send_catalogue(stories[:20])
    service.send(clicks := click_feed(links=40))
    service.start().assert_equals_replay()
    before = service.lists()

    # No event follows, so the catalogue alone makes these refreshes due.
    service.send_catalogue([*stories[20:], stories[0] | {"concepts": ["section:corrected"]}])
    service.assert_equals_replay()
    assert service.lists() != before
    assert b"section:" in service.read()[-1].value

    gone = min(offered(service))
    service.send_catalogue([{"item": gone, "withdrawn": True}])
    service.stop("refresh")
    service.start("refresh").assert_equals_replay()
    assert gone not in offered(service)

    for name, records in {"clicks": clicks, "items": service.catalogued}.items():
        (tmp_path / name).write_bytes(b"\n".join(encoded(records)))
    until = next(iter(service.lists().values()))["window_end"]
    options = ["--catalogue", tmp_path / "items", "--until", until, "--items"]
    printed = map(json.loads, command("replay", tmp_path / "clicks", *options).stdout.splitlines())
    published = {user: one["items"] for user, one in service.recommendations().items()}
    assert {one["user"]: one["items"] for one in printed} == published


def test_a_null_withdraws_at_once_and_a_bad_record_is_counted_until_mended(make_service):
    service = make_service(every="1h")
    service.send(click_feed(links=40))
    service.start().settle()
    item, send = min(offered(service)), service.producer.send
    send(service.settings.items, None, f"{item}?utm_source=cms".encode()).get(30)
    send(service.settings.items, b'{"title": "No item"}', b"b").get(30)
    service.until(lambda: item not in offered(service) and service.status().catalogue.rejected)
    assert service.status().catalogue.reasons == {"item: missing": 1}
    assert any("item: missing (1)" in found.message for found in run_checks(service.settings))

    service.send_catalogue([{"item": item}, {"item": "b"}])
    service.until(lambda: item in offered(service) and not service.status().catalogue.rejected)


def test_the_follower_takes_up_topics_as_they_come_and_go(make_service, tmp_path):
    service = make_service(catalogue={"item": "url", "title": "headline"})
    settings, topics = service.settings, service.topics
    with closing(CatalogueFollower(topics)) as follower, closing(Writer(settings)) as writer:
        assert not follower.poll()

        # A page never replaces the publisher's word, whichever of the two comes last.
        topics.create_missing([settings.items, settings.articles])
        own = [(b"a", b'{"url": "a", "headline": "Ours"}', []), (b"b", None, [])]
        writer.write(settings.items, own)
        writer.write(settings.articles, [message_of(Entry(item, "Page")) for item in "abcd"])
        (tmp_path / "items.csv").write_text("url,headline\nc,Sent\n")
        assert "Sent 1 " in service.command("send", "--catalogue", tmp_path / "items.csv").stderr
        expected = {"a": "Ours", "b": None, "c": "Sent", "d": "Page"}
        eventually(lambda: follower.poll() and titles(follower) == expected, 20)
        assert follower.table.filter(follower.table["extracted"])["item"].to_pylist() == ["d"]

        topics.ask(lambda admin: admin.delete_topics([settings.items]))
        eventually(lambda: not topics.find(settings.items))
        topics.create_missing([settings.items])
        writer.write(settings.items, [(b"e", b'{"url": "e"}', [])])
        assert follower.catch_up()
        assert titles(follower) == dict.fromkeys("abcd", "Page") | {"e": None}


def test_framed_records_are_read_once_their_registry_is_back(make_service):
    fields = [{"name": "url", "type": "string"}, {"name": "headline", "type": ["null", "string"]}]
    schema = json.dumps({"type": "record", "name": "Story", "fields": fields})
    with closing(StandIn()) as registry:
        mapping = {"item": "url", "title": "headline"}
        service = make_service(schema_registry=registry.url, catalogue=mapping)
        framed = AvroSerializer(registry.client(), schema)({"url": "a", "headline": "A"}, VALUE)
        service.send_catalogue([{"item": "b", "title": "B"}])
        with closing(CatalogueFollower(service.topics)) as follower:
            follower.catch_up()
            service.producer.send(service.settings.items, framed, b"a").get(30)
            registry.fault = 503, {}
            with pytest.raises(UnavailableError):
                follower.catch_up()
            assert (titles(follower), follower.rejected) == ({"b": "B"}, {})
            registry.fault = None
            assert follower.catch_up()
            assert titles(follower) == {"a": "A", "b": "B"}
