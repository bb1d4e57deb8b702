"""A mistake ends the command with what is wrong and what to do, and no traceback."""

import pytest

from stream.admin.checks import prepare
from stream.local.process import free_port
from stream.local.redis import RedisServer
from tests.service import command

QUICK = {"STREAM_KAFKA_OPTIONS": '{"bootstrap_timeout_ms": 500}'}


def refusal(*arguments, env=None):
    ended = command(*arguments, env=env)
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    return ended.stderr


@pytest.mark.parametrize("name", ["run", "ingest", "refresh", "status"])
def test_unreachable_redis_is_named(service, name):
    place = f"127.0.0.1:{free_port()}"
    said = refusal(name, "--redis", f"redis://me:secret@{place}", env=service.env)
    assert f"Redis at {place} cannot be reached" in said
    assert "--redis" in said
    assert "secret" not in said


@pytest.mark.parametrize("arguments", [["run"], ["status"], ["forget", "ann"], ["dead-letters"]])
def test_unreachable_kafka_is_named(service, arguments):
    place = f"127.0.0.1:{free_port()}"
    said = refusal(*arguments, "--kafka", place, env=service.env | QUICK)
    assert f"Kafka at {place} cannot be reached" in said
    assert "--kafka" in said


def test_servers_given_the_wrong_way_round_are_named(service, servers):
    env = service.env | QUICK
    assert "Redis at" in refusal("status", "--redis", f"redis://{servers.kafka.address}", env=env)
    assert "Kafka at" in refusal("status", "--kafka", f"127.0.0.1:{servers.redis.port}", env=env)


def test_wrong_setting_is_named():
    assert "--interval: should be a number with a unit" in refusal("run", "--interval", "daily")


def test_unknown_or_reserved_kafka_option_is_refused(service):
    for options, hint in (
        ('{"ssl_cafil": "x"}', "Did you mean ssl_cafile"),
        ('{"acks": 0}', "Remove"),
    ):
        assert hint in refusal("status", env=service.env | {"STREAM_KAFKA_OPTIONS": options})


def test_forget_for_a_service_that_does_not_exist_is_refused(service):
    assert f"has no topic {service.settings.events}" in refusal("forget", "ann", env=service.env)


def test_store_made_with_another_interval_or_format_is_refused(service):
    prepare(service.settings)
    said = refusal("run", "--interval", "1h", env=service.env)
    assert "made with --interval 1d, not 1h" in said
    assert "signal-stream reset" in said
    with service.store.redis() as redis:
        redis.set(service.store.key("leader", "format"), '{"format": 99}')
    assert "has format 99" in refusal("ingest", env=service.env)


def test_redis_that_could_evict_our_keys_is_refused(service, tmp_path):
    with RedisServer(tmp_path, ["--maxmemory-policy", "allkeys-lru"]) as redis:
        assert "noeviction" in refusal("run", "--redis", redis.url, env=service.env)


def test_kinds_that_the_file_does_not_have_are_refused():
    assert "--kinds tags: no concept" in refusal("replay", "--sample", "--kinds", "tags")
