"""Replicas and sentinels, all real."""

import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
import redis
import trustme

from stream.admin.checks import prepare, run_checks
from stream.errors import StreamError
from stream.local.process import HOST, free_port
from stream.local.redis import RedisServer
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.state import read_state
from tests.feeds import random_feed
from tests.service import eventually

PASSWORD, SENTINEL_PASSWORD = "hunter2-data", "hunter2-sentinel"


class Sentinel(RedisServer):
    ready_line = "+monitor"

    def __init__(self, directory, primary_port, arguments=()):
        super().__init__(directory, arguments)
        self.primary_port = primary_port

    def _prepare(self):
        (config := self.directory / "sentinel.conf").write_text(
            f"bind {HOST}\nport {self.port}\nrequirepass {SENTINEL_PASSWORD}\n"
            f"sentinel monitor main {HOST} {self.primary_port} 2\n"
            f"sentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 1000\n"
            "sentinel failover-timeout main 3000\n"
        )
        return [*super()._prepare()[:3], str(config), "--sentinel", *self.arguments]


def client(server, password=PASSWORD):
    return redis.Redis(HOST, server.port, password=password)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A primary and its replica, under three sentinels."""
    folder = tmp_path_factory.mktemp("sentinels")
    common = ["--requirepass", PASSWORD, "--masterauth", PASSWORD]
    common += ["--repl-diskless-sync-delay", "0"]
    primary = RedisServer(folder / "primary", common)
    replica = RedisServer(folder / "replica", [*common, "--replicaof", HOST, str(primary.port)])
    sentinels = [Sentinel(folder / f"sentinel-{n}", primary.port) for n in range(3)]
    with ExitStack() as running:
        for server in (primary, replica, *sentinels):
            running.callback(server.kill)
            server.start()
            if server is replica:
                eventually(lambda: client(replica).info()["master_link_status"] == "up")
        hosts = ",".join(f"{HOST}:{sentinel.port}" for sentinel in sentinels)
        url = f"redis+sentinel://:{PASSWORD}@{hosts}/main/2?sentinel_password={SENTINEL_PASSWORD}"
        yield SimpleNamespace(primary=primary, replica=replica, sentinels=sentinels, url=url)


def test_replica_is_caught_by_check_and_at_start_up(watched, make_service):
    settings = make_service(redis=f"redis://:{PASSWORD}@{HOST}:{watched.replica.port}").settings
    faults = [found.message for found in run_checks(settings) if found.level == "error"]
    assert "is a read-only replica" in faults[0]
    with pytest.raises(StreamError, match="is a read-only replica"):
        prepare(settings)


def test_wrong_sentinel_url_is_explained_without_its_passwords(watched):
    for url, said in {
        watched.url.replace("/main", "/other"): "knows a working primary of that name",
        watched.url + "-wrong": "a sentinel refused the login",
        watched.url.replace(PASSWORD, "hunter2-wrong"): "Check the user and password",
        watched.url + "&colour=red": "unknown option",
        f"redis://:{SENTINEL_PASSWORD}@{HOST}:{watched.sentinels[0].port}": "is a sentinel",
    }.items():
        store = Store(Settings(redis=url))
        with closing(store), pytest.raises(StreamError, match=said) as refused:
            store.check_writable()
        assert "hunter2" not in str(refused.value)


def test_sentinels_and_their_primary_are_reached_over_tls(tmp_path):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
    tls = ["--tls-cert-file", str(pem), "--tls-key-file", str(pem), "--tls-ca-cert-file", str(ca)]
    tls += ["--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-port"]
    data, watch = str(free_port()), str(free_port())
    url = f"rediss+sentinel://:{PASSWORD}@{HOST}:{watch}/main?sentinel_password={SENTINEL_PASSWORD}"
    with (
        RedisServer(tmp_path / "primary", [*tls, data, "--requirepass", PASSWORD]),
        Sentinel(tmp_path / "sentinel", data, [*tls, watch]),
        closing(Store(Settings(redis=f"{url}&ssl_ca_certs={ca}"))) as trusting,
        closing(Store(Settings(redis=url))) as wary,
    ):
        trusting.check_writable()
        with pytest.raises(StreamError, match="a sentinel has a certificate that cannot be"):
            wary.check_writable()


def test_each_record_counts_once_through_a_failover_that_loses_writes(watched, make_service):
    for sentinel in watched.sentinels:
        asked = client(sentinel, SENTINEL_PASSWORD)
        eventually(lambda: asked.sentinel_master("main")["num-other-sentinels"] == 2)  # noqa: B023
    service = make_service(redis=watched.url).start()
    feed, done = random_feed(size=3000), threading.Event()
    service.send(feed[:1000])
    service.drain()
    assert not [found for found in run_checks(service.settings) if found.level == "error"]

    def trickle():
        for start in range(1000, 3000, 20):
            service.send(feed[start : start + 20])
            done.wait(0.05)

    client(watched.replica).config_set("masterauth", "wrong")
    client(watched.primary).client_kill_filter(_type="replica")
    counted = read_state(service.store).total("counted")
    (sender := threading.Thread(target=trickle)).start()
    service.until(lambda: read_state(service.store).total("counted") > counted)
    watched.sentinels[0].kill()
    watched.primary.kill()
    eventually(lambda: client(watched.replica).info()["role"] == "master")
    done.set()
    sender.join()

    def answers():  # the test's own connection lives through the failover too, as serve's does
        try:
            return read_state(service.store)
        except StreamError:
            return None

    service.until(answers)
    service.assert_equals_replay()
    assert sum(service.records().values()) == len(feed)
    assert client(watched.replica).info("keyspace").keys() == {"db2"}
