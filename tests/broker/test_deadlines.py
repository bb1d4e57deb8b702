"""Erased data leaves Kafka on time, with the settings cut from days to seconds."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka.admin import ConfigResource

from stream.admin.checks import prepare, run_checks
from stream.broker import deadlines
from stream.broker.publisher import Publisher
from stream.broker.topics import DAY, wanted_configs
from stream.local.kafka import KafkaServer
from stream.settings import Settings
from tests.feeds import at, random_feed


def configure(service, name, configs):
    resource = ConfigResource("topic", name, configs)
    service.topics.ask(lambda admin: admin.alter_configs([resource]))
    service.until(lambda: service.topics.configs(name).items() >= configs.items())


def test_settings_add_up_to_less_than_the_documented_deadlines():
    settings = Settings()
    days = {
        name: {key: int(ms) / 1000 / DAY for key, ms in configs.items() if key.endswith(".ms")}
        for name, configs in wanted_configs(settings).items()
    }
    for name, deadline in (
        (settings.events, 64 + 7),
        (settings.posts, 64 + 7),
        (settings.dead_letters, 14),
    ):
        assert days[name]["retention.ms"] + days[name]["segment.ms"] < deadline
    # A tombstone waits for two compactions, and a day between them.
    assert 2 * days[settings.lists]["max.compaction.lag.ms"] * 1.25 + 1 < 2


def test_topics_of_the_first_release_get_the_new_settings_and_chosen_ones_stay(service):
    settings = service.settings
    released = {
        settings.events: {"retention.ms": f"{71 * DAY}000"},
        settings.lists: {"cleanup.policy": "compact", "max.compaction.lag.ms": f"{DAY}000"},
        settings.recommendations: {"cleanup.policy": "compact", "max.compaction.lag.ms": "5000"},
        settings.dead_letters: {"retention.ms": f"{14 * DAY}000"},
    }
    request = {
        name: {"num_partitions": 1, "configs": configs | {"max.message.bytes": "8388608"}}
        for name, configs in released.items()
    }
    service.topics.ask(lambda admin: admin.create_topics(request, wait_for_metadata=True))
    prepare(settings)
    wanted = wanted_configs(settings)
    del wanted[settings.events]["message.timestamp.type"]
    for name in (settings.events, settings.lists, settings.dead_letters):
        service.until(lambda n=name: service.topics.configs(n).items() >= wanted[n].items(), 20)
    assert service.topics.configs(settings.recommendations)["max.compaction.lag.ms"] == "5000"


def test_check_warns_of_a_retention_that_outlasts_a_shortened_window(service):
    prepare(service.settings)
    findings = run_checks(Settings(**service.values, intervals=8))
    (warning,) = [message for level, message in findings if level == "warning"]
    assert "keeps 70d" in warning
    assert f"Set retention.ms to {14 * DAY}000." in warning


def test_leader_whose_clock_is_a_year_ahead_deletes_no_events(service, monkeypatch):
    service.send(random_feed())
    ahead = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 365 * DAY)
    monkeypatch.setattr(deadlines, "time", ahead)
    monkeypatch.setattr(deadlines, "_FIRST_TURN_WITHIN", 0)
    with closing(Publisher(service.topics)) as publisher:
        deadlines.Upkeep(service.topics, publisher.roll).tick()
    assert len(service.read(service.settings.events)) == len(service.sent)


@pytest.fixture
def prompt_kafka(tmp_path):
    """It compacts at once, and applies no retention of its own while the test runs."""
    properties = {"log.cleaner.backoff.ms": "100", "log.initial.task.delay.ms": "600000"}
    with KafkaServer(tmp_path, properties) as kafka:
        yield kafka


def test_forgotten_user_leaves_quiet_topics_whose_segments_would_last_a_week(
    make_service, prompt_kafka
):
    service = make_service(kafka=prompt_kafka.address, partitions=2)
    settings = service.settings
    service.send([*random_feed(links=9), b'{"user": "user3", '])
    service.start().settle()
    service.send([{"control": "forget", "user": "user3", "time": at(12)}])
    service.settle()
    service.stop("refresh")
    lists = service.lists()

    def holds_the_name(topic):
        return any(b"user3" in (r.key or b"") + (r.value or b"") for r in service.read(topic))

    outputs = settings.lists, settings.recommendations
    inputs = settings.events, settings.dead_letters
    for name in outputs:
        configure(service, name, {"max.compaction.lag.ms": "1000", "delete.retention.ms": "500"})
    for name in inputs:
        configure(service, name, {"retention.ms": "1000", "segment.ms": f"{7 * DAY}000"})
    time.sleep(1.5)
    assert all(map(holds_the_name, (*outputs, *inputs))), "the broker does nothing by itself"

    service.start("refresh")
    service.until(lambda: not any(map(holds_the_name, (*outputs, *inputs))), 45)
    assert service.lists().keys() == lists.keys()
    service.close()
