"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from stream.local.downloads import conda_prefix
from stream.local.kafka import CHECKSUMS, KafkaServer
from stream.local.process import free_port
from stream.local.redis import RedisServer
from stream.settings import Settings
from tests.feeds import random_feed
from tests.service import eventually

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def services():
    """The services as Compose itself validates and expands them."""
    compose = next(conda_prefix("docker-compose").rglob("docker-compose"))
    config = subprocess.check_output(
        [compose, "--profile", "monitoring", "config", "--format", "json"], cwd=ROOT
    )
    return json.loads(config)["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_service_waits_for_healthy_servers_and_is_given_their_addresses(services):
    service = services["signal-stream"]
    for name in ("kafka", "redis"):
        assert service["depends_on"][name]["condition"] == "service_healthy"
        assert services[name]["healthcheck"]["test"]
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INTERNAL://{service['environment']['STREAM_KAFKA']}" in advertised
    assert service["environment"]["STREAM_REDIS"] == "redis://redis:6379"


def test_kafka_image_is_the_version_that_the_tests_run_on(services):
    version = services["kafka"]["image"].removeprefix("apache/kafka:")
    assert f"org.apache.kafka:kafka_2.13:{version}" in CHECKSUMS


def test_kafka_keeps_its_data_on_its_volume(services):
    [volume] = services["kafka"]["volumes"]
    assert volume["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]


def test_kafka_settings_start_a_broker_that_passes_the_health_check(services, tmp_path):
    kafka = KafkaServer(tmp_path, listeners={"INTERNAL": "PLAINTEXT"})
    ports = {"9092": "PLAINTEXT", "19092": "INTERNAL", "29093": "CONTROLLER"}

    def on_loopback(text):
        return re.sub(r"[\w.]*:(\d+)", lambda found: kafka.addresses[ports[found[1]]], text)

    kafka.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): on_loopback(value)
        for name, value in services["kafka"]["environment"].items()
        if name.startswith("KAFKA_")
    } | {"log.dirs": "data"}
    _, script, *arguments = services["kafka"]["healthcheck"]["test"]
    assert script.endswith("/kafka-topics.sh")
    tool = [*kafka.java_command(), "org.apache.kafka.tools.TopicCommand"]
    with kafka:
        assert subprocess.run([*tool, *map(on_loopback, arguments)]).returncode == 0


def test_redis_command_keeps_an_append_only_file_and_never_evicts(services, tmp_path):
    _, *arguments = services["redis"]["command"]
    undo_local_defaults = ["--appendonly", "no", "--maxmemory-policy", "allkeys-lru"]
    with (
        RedisServer(tmp_path, [*undo_local_defaults, *arguments]) as server,
        redis.from_url(server.url) as client,
    ):
        assert client.info()["aof_enabled"] == 1
        assert client.info()["maxmemory_policy"] == "noeviction"


def test_service_makes_a_token_once_and_prometheus_is_given_it(services, tmp_path):
    service, folder = services["signal-stream"], "/var/lib/signal-stream"
    *shell, script = service["command"]
    script = script.replace("$$", "$").replace(folder, str(tmp_path))
    script = script.replace("signal-stream run --host 0.0.0.0", "printenv STREAM_TOKEN")
    env = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath])}
    (token,) = {subprocess.check_output([*shell, script], env=env, text=True) for _ in range(2)}
    assert (
        Settings(token=token).token.get_secret_value() == (tmp_path / "token").read_text().strip()
    )

    for sharing in (service, services["prometheus"]):
        assert ("token", folder) in [(v["source"], v["target"]) for v in sharing["volumes"]]
    config = (ROOT / "monitoring" / "prometheus.yml").read_text()
    assert f"credentials_file: {folder}/token" in config
    assert f"signal-stream:{service['ports'][0]['target']}" in config


def test_service_command_line_gives_lists_and_passes_its_health_check(services, service, tmp_path):
    """As written, but for the addresses and the token's folder."""
    port, described = str(free_port()), services["signal-stream"]
    *shell, script = described["command"]
    script = script.replace("$$", "$").replace("/var/lib/signal-stream", str(tmp_path))
    health = [word.replace("8080", port) for word in described["healthcheck"]["test"][1:]]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    env = service.env | {"PATH": path, "STREAM_PORT": port}
    assert subprocess.run(health, env=env, capture_output=True).returncode != 0
    with subprocess.Popen([*shell, script.replace("0.0.0.0", "127.0.0.1")], env=env) as running:
        try:
            service.send(random_feed())
            service.assert_equals_replay()
            eventually(lambda: subprocess.run(health, env=env, capture_output=True).returncode == 0)
        finally:
            running.terminate()
    assert running.returncode == 0


def test_monitoring_is_a_profile_whose_files_exist(services):
    for name in ("prometheus", "grafana"):
        assert services[name]["profiles"] == ["monitoring"]
        files = [Path(v["source"]) for v in services[name]["volumes"] if v["type"] == "bind"]
        assert files
        assert all(file.exists() for file in files)
