import json
import re
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from kafka.admin import ConfigResource

from stream import store
from stream.admin.checks import _REDIS_COMMANDS
from tests.feeds import FIRST_DAY, random_feed
from tests.service import eventually


def printed(service, *arguments, **options):
    return json.loads(service.command(*arguments, "--json", **options).stdout)


def test_status_shows_lag_time_leader_and_what_the_next_close_waits_for(service):
    service.send(random_feed())
    before = printed(service, "status")
    assert (before["lag"], before["leader"], before["stream_time"]) == (400, None, None)
    assert "no copy of refresh is running" in before["next_close"]["waiting_for"]

    service.start().settle()
    after = printed(service, "status")
    assert (after["lag"], after["records"]["counted"]) == (0, 400)
    assert after["stream_time"].startswith("2025-01-12T")
    assert after["next_close"]["window_end"] == "2025-01-13T00:00:00Z"
    assert after["last_refresh"]["users"] == 15
    assert after["leader"]
    assert after["redis_memory_bytes"] > 0
    assert "400 counted" in service.command("status").stdout


def test_check_names_missing_topics_and_unsafe_configs(service):
    report = printed(service, "check")
    assert not report["ok"]
    assert sum("has no topic" in finding["message"] for finding in report["findings"]) == 5

    service.producer.flush()
    resource = ConfigResource("topic", service.settings.events, {"retention.ms": "604800000"})
    service.topics.ask(lambda admin: admin.alter_configs([resource]))
    eventually(lambda: service.topics.configs(resource.name)["retention.ms"] == "604800000")
    report = printed(service, "check")
    assert report["ok"]
    (warning,) = [f["message"] for f in report["findings"] if f["level"] == "warning"]
    assert "keeps 7d, less than the window of 64d" in warning


def test_reset_asks_first_refuses_a_running_service_and_allows_a_new_start(service):
    service.start().send([*random_feed(first_day=300), b"bad"])
    service.settle()
    revision = service.progress.revision
    assert "Stop the service first" in service.command("reset", "--yes").stderr
    service.stop()
    assert service.command("reset", input="n\n").returncode == 1
    assert service.lists()

    assert printed(service, "reset", "--events", input="y\n")["lists"] == 15
    assert service.lists() == {}
    assert service.read(service.settings.dead_letters) == []
    assert (service.records(), service.status().lag) == ({}, 0)

    service.send(older := random_feed())
    service.start().assert_equals_replay(older)
    assert service.progress.closed == FIRST_DAY + 11
    assert min(message["revision"] for message in service.lists().values()) > revision


def test_run_restarts_a_killed_role_logs_json_and_ends_cleanly(service):
    running = service.spawn("run", stderr=subprocess.PIPE, text=True)
    service.send(random_feed())
    service.settle()
    leader = int(service.status().leader.split()[-1])
    psutil.Process(leader).kill()
    service.send(random_feed(seed=2))
    service.assert_equals_replay()

    children = psutil.Process(running.pid).children(recursive=True)
    running.send_signal(signal.SIGTERM)
    logs = [json.loads(line) for line in running.communicate(timeout=10)[1].splitlines()]
    assert running.returncode == 0
    eventually(lambda: not [child for child in children if is_alive(child)], 5)
    assert service.status().leader is None
    assert any(entry["level"] == "error" and "refresh ended" in entry["message"] for entry in logs)
    assert any(entry["role"] == "refresh" and entry.get("users") == 15 for entry in logs)


@pytest.mark.parametrize("role", ["ingest", "refresh", "serve"])
def test_role_that_is_told_to_end_while_suspended_ends_on_resuming(service, role):
    running = service.spawn(role, stderr=subprocess.PIPE, text=True)
    assert any("Running" in line or "dashboard" in line for line in running.stderr)
    for number in (signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT):
        time.sleep(0.3)
        running.send_signal(number)
    assert running.wait(10) == 0


def test_run_lowers_only_the_priority_of_refresh_and_leaves_no_orphans_if_killed(service):
    running = service.spawn("run")
    service.send(random_feed())
    service.settle()
    children = psutil.Process(running.pid).children(recursive=True)
    assert len(children) >= 2
    lowered = [child.pid for child in children if child.nice() > psutil.Process().nice()]
    assert lowered == [int(service.status().leader.rpartition(" ")[2])]
    running.kill()
    eventually(lambda: not [child for child in children if is_alive(child)], 10)


def test_sigterm_ends_run_in_time_while_a_server_hangs(service, servers):
    running = service.spawn("run")
    service.send(random_feed())
    service.settle()
    kafka = psutil.Process(servers.kafka.pid)
    kafka.suspend()
    try:
        running.send_signal(signal.SIGTERM)
        assert running.wait(10) == 0
    finally:
        kafka.resume()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_check_tries_every_command_that_a_script_runs():
    scripts = "".join(path.read_text() for path in Path(store.__file__).parent.rglob("*.lua"))
    used = set(re.findall(r"call\('([A-Z]+)'", scripts))
    assert len(used) > 10
    assert used <= {command.split()[0] for command in _REDIS_COMMANDS}


def test_status_needs_no_model_settings_and_reset_needs_a_real_name(make_service):
    service = make_service(interval="1h", shards=4).start("ingest")
    service.send(random_feed())
    service.drain()
    assert printed(service, "status", "--interval", "1d", "--shards", 16)["lag"] == 0
    assert "no service" in service.command("reset", "--yes", "--name", "typo").stderr


def test_hide_covers_an_item_as_it_is_counted_too(service):
    service.producer.flush()
    for typed, counted in (
        ("https://example.org/s?utm_source=x", ["https://example.org/s"]),
        ("tag:AI", ["tag:AI", "tag:ai"]),
    ):
        records = printed(service, "hide", "--item", typed)["records"]
        assert [record["item"] for record in records] == counted
