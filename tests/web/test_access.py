import socket
from contextlib import closing

import pytest

from stream.monitoring.access import Gate, listen
from stream.settings import Settings
from tests.service import command
from tests.web.serving import TOKEN


@pytest.mark.parametrize("path", ["/api/users/ann/similar", "/api/openapi.json", "/metrics"])
@pytest.mark.parametrize("given", ["", "Bearer", "Bearer é", f"Bearer {TOKEN}x", f"Basic {TOKEN}"])
def test_data_needs_the_token(site, path, given):
    reply = site.get(path, Authorization=given)
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_pages_and_health_checks_need_no_token(site):
    for path in ("/", "/static/main.js", "/healthz", "/readyz"):
        reply = site.get(path, Authorization="")
        assert reply.status == 200
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert site.get("/static/../app.py", Authorization="").status == 404
    assert TOKEN not in site.log.read_text()


def test_foreign_host_header_is_refused_on_loopback(site):
    for path in ("/", "/api/status"):
        assert site.get(path, Host="other.example:8080").status == 421
        assert site.get(path, Host="LOCALHOST:8080").status == 200


def test_allowed_hosts_adds_names():
    settings = Settings(allowed_hosts="Signals.example")
    with closing(listen(settings, 0, "--port")) as listener:
        gate = Gate.of(settings, listener)
        assert listener.getsockname()[0] == "127.0.0.1"
    hosts = ["signals.example:443", "[::1]:80", "[::1]", "localhost.example", "signals", ""]
    assert [gate.check(host, "") is None for host in hosts] == [True] * 3 + [False] * 3


def test_replies_are_not_held_back_by_nagles_algorithm():
    with (
        listen(Settings(), 0, "--port") as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_another_address_is_refused_without_a_token(service):
    ended = service.command("serve", "--host", "0.0.0.0")
    assert ended.returncode == 1
    assert "Set STREAM_TOKEN" in ended.stderr


def test_short_token_is_refused_without_being_shown(service):
    ended = command("serve", env=service.env | {"STREAM_TOKEN": "hunter2"})
    assert "STREAM_TOKEN: should be 16 or more" in ended.stderr
    assert "hunter2" not in ended.stderr


@pytest.mark.parametrize(("name", "flag"), [("run", "--port"), ("ingest", "--metrics-port")])
def test_taken_port_is_named_with_the_way_out(service, name, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = service.command(name, flag, port)
    assert ended.returncode == 1
    assert f"Port {port} on 127.0.0.1 is taken" in ended.stderr
    assert flag in ended.stderr
