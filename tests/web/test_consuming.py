"""The output topics as other teams read them."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from stream.cli.consume import _as_text
from stream.events.decode import decode
from stream.local.downloads import JAVA, conda_prefix
from stream.local.kafka import KafkaServer, kafka_jars
from stream.pipeline.messages.schemas import TOPICS, json_schema
from tests.feeds import at, encoded, event, random_feed
from tests.service import command

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "latest_lists.py"


def test_messages_match_their_schemas_field_for_field(site):
    service = site.service
    for topic, messages in (
        ("similar-users", service.lists()),
        ("recommendations", service.recommendations()),
    ):
        schema = json_schema(topic)
        for part in (schema, *schema["$defs"].values()):
            part["additionalProperties"] = False
        assert messages
        for message in messages.values():
            Draft202012Validator(schema).validate(message)
    letter, *_ = service.read(service.settings.dead_letters)
    headers = {name: value.decode() for name, value in letter.headers}
    Draft202012Validator(json_schema("dead-letters")).validate(headers)


@pytest.mark.parametrize(
    ("record", "valid"),
    [
        (event("ann", 1, "tag:a", id=7, item="x", weight=1000, more=True), True),
        ({"user": 12, "time": 1735689600000, "item": "x"}, True),
        ({"control": "hide", "item": "x", "time": at(1)}, True),
        ({"control": "forget", "user": "ann", "time": at(1)}, True),
        ({"control": "forget", "item": "x", "time": at(1)}, False),
        ({"control": "hide", "user": "ann", "item": "x", "time": at(1)}, False),
        ({"control": "erase", "user": "ann", "time": at(1)}, False),
        ({"user": "ann", "concepts": ["a"]}, False),
        (event("", 1, "a"), False),
        (event("u" * 257, 1, "a"), False),
        (event("ann", 1, "a", weight=1001), False),
        (event("ann", 1, *"a" * 1001), False),
    ],
)
def test_schema_of_events_agrees_with_the_decoder(record, valid):
    assert Draft202012Validator(json_schema("events")).is_valid(record) == valid
    assert (not decode(encoded([record]), 2**40).rejections) == valid


def test_schema_command_prints_a_valid_schema_for_every_topic():
    schemas = json.loads(command("schema").stdout)
    assert tuple(schemas) == TOPICS
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert "Choose one of events" in command("schema", "lists").stderr


def test_tail_prints_the_current_lists(site):
    lines = site.service.command("tail", "--once").stdout.splitlines()
    assert {message["user"]: message for message in map(json.loads, lines)} == site.service.lists()
    assert "has no list for nobody" in site.service.command("tail", "--once", "nobody").stderr


def test_tail_shows_escape_codes_as_text():
    entry = {"user": "\x1b[2J", "score": 0.5, "because": ["a\nb"]}
    message = {"user": "ann", "final": True, "window_end": "E", "revision": 3, "similar": [entry]}
    shown = _as_text((b"ann", json.dumps(message).encode()), 3).plain
    assert shown == "ann  final to E, revision 3\n  0.500  \\x1b[2J  a\\nb"


def test_tail_and_the_example_follow_a_user_until_forgotten(service):
    service.send(random_feed())
    service.start().settle()
    tail = service.spawn("tail", "user3", stdout=subprocess.PIPE)
    assert json.loads(tail.stdout.readline()) == service.lists()["user3"]
    service.send([{"control": "forget", "user": "user3", "time": at(20)}])
    assert json.loads(tail.stdout.readline()) == {"user": "user3", "deleted": True}

    service.settle()
    line = [sys.executable, EXAMPLE, service.settings.kafka, service.settings.lists]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as example:
        try:
            kept = dict(json.loads(example.stdout.readline()) for _ in service.read())
        finally:
            example.kill()
    lists = {user: [e["user"] for e in m["similar"]] for user, m in service.lists().items()}
    assert kept == lists | {"user3": None}


def test_example_does_not_subscribe_to_a_missing_topic(service):
    line = [sys.executable, EXAMPLE, service.settings.kafka, service.settings.lists]
    ended = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert f"has no topic {service.settings.lists}" in ended.stderr


def test_kcat_and_the_java_console_consumer_read_the_lists(site):
    settings, values = site.service.settings, sorted(r.value for r in site.service.read())
    kcat = [conda_prefix("kafkacat") / "bin" / "kcat", "-b", settings.kafka, "-t", settings.lists]
    assert sorted(subprocess.check_output([*kcat, "-C", "-e", "-q"]).splitlines()) == values
    console = [*KafkaServer.java_command(), "org.apache.kafka.tools.consumer.ConsoleConsumer"]
    console += ["--bootstrap-server", settings.kafka, "--topic", settings.lists, "--from-beginning"]
    console += ["--isolation-level", "read_committed", "--max-messages", str(len(values))]
    printed = subprocess.check_output(console, timeout=90)
    assert sorted(printed.splitlines()) == values


def test_keys_land_on_the_partitions_that_the_java_client_chooses(site):
    ours = {record.key: record.partition for record in site.service.read()}
    partitions = site.service.settings.partitions
    # Running a source file takes a JDK, and the broker may be on a bare runtime.
    jdk = replace(JAVA, name="javac").locate().resolve().with_name("java")
    source = [jdk, "-cp", kafka_jars() / "*", Path(__file__).with_name("Partitions.java")]
    printed = subprocess.check_output([*source, str(partitions), *(key.hex() for key in ours)])
    assert list(map(int, printed.split())) == list(ours.values())
    assert len(set(ours.values())) == partitions
