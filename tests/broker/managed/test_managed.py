"""A real broker that is set up as managed ones are: tokens, refused settings, a least session."""

import os
import pickle
import ssl
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import trustme

from stream.admin.checks import prepare, run_checks
from stream.broker import login
from stream.distributed.shards import shard_parts
from stream.errors import StreamError, UnavailableError
from stream.local.downloads import JAVA
from stream.local.kafka import KafkaServer, kafka_jars
from stream.settings import Settings
from tests.broker.managed.identity import AWS_KEY, AWS_SECRET, CLIENT, REGION, SECRET, Identity
from tests.feeds import random_feed

_OAUTH = "org.apache.kafka.common.security.oauthbearer"


@pytest.fixture(scope="module")
def identity():
    with Identity() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def broker(identity, tmp_path_factory):
    folder, jars = tmp_path_factory.mktemp("managed"), kafka_jars() / "*"
    javac, source = replace(JAVA, name="javac").locate(), Path(__file__).with_name("Managed.java")
    subprocess.run([javac, "--release", "17", "-cp", jars, "-d", folder, source], check=True)

    class Broker(KafkaServer):
        def java_command(self):
            urls = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={identity.url}/keys"
            java = KafkaServer.java_command()[:-1]
            return [*java, f"{jars}:{folder}", urls, f"-Diam={identity.url}/iam/"]

    properties = {
        "create.topic.policy.class.name": "Managed",
        "group.min.session.timeout.ms": "6000",
        "connections.max.reauth.ms": "3600000",
        "sasl.oauthbearer.jwks.endpoint.url": f"{identity.url}/keys",
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": identity.url,
    }
    handlers = {"oauth": f"{_OAUTH}.OAuthBearerValidatorCallbackHandler", "iam": "Managed"}
    for name, handler in handlers.items():
        properties |= {
            f"listener.name.{name}.sasl.enabled.mechanisms": "OAUTHBEARER",
            f"listener.name.{name}.oauthbearer.sasl.server.callback.handler.class": handler,
            f"listener.name.{name}.oauthbearer.sasl.jaas.config": (
                f"{_OAUTH}.OAuthBearerLoginModule required;"
            ),
        }
    listeners = dict.fromkeys(("OAUTH", "IAM"), "SASL_PLAINTEXT")
    server = Broker(folder / "kafka", properties, listeners=listeners)
    server.start()
    yield server
    server.kill()


@pytest.fixture
def managed(broker, identity, make_service, monkeypatch):
    """Makes a service that logs in at one of the broker's listeners."""
    login._shared.cache_clear()
    identity.lifetime, identity.status = 3600, None
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    aws = {"ACCESS_KEY_ID": AWS_KEY, "SECRET_ACCESS_KEY": AWS_SECRET, "REGION": REGION}
    # Whatever goes wrong, no test may use this machine's credentials or a real metadata service.
    aws |= {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in (aws | {"EC2_METADATA_SERVICE_ENDPOINT": identity.url}).items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def make(listener="PLAINTEXT", **overrides):
        options = {"security_protocol": "SASL_PLAINTEXT", "bootstrap_timeout_ms": 1500}
        values = {
            "PLAINTEXT": {},
            "IAM": {"kafka_options": options | {"sasl_mechanism": "AWS_MSK_IAM"}},
            "OAUTH": {
                "kafka_options": options,
                "oauth_token_url": f"{identity.url}/token",
                "oauth_client_id": CLIENT,
                "oauth_client_secret": SECRET,
                "oauth_audience": "kafka",
                "oauth_extensions": {"logicalCluster": "lkc-1"},
            },
        }[listener]
        place = {"kafka": broker.addresses[listener], "lease": "6s"}
        return make_service(**place | values | overrides)

    return make


def found(service, level="error"):
    messages = [each.message for each in run_checks(service.settings) if each.level == level]
    assert "hunter2" not in str(messages)
    return messages


def test_service_runs_on_while_its_tokens_expire_and_are_renewed(managed, identity, caplog):
    identity.lifetime, before = 5, len(identity.granted)
    service = managed("OAUTH").start()
    # Unlike a role, the test's own clients would not try again if a stall outlasted a token.
    user = managed(name=service.settings.name)
    user.send(random_feed(seed=1))
    service.until(lambda: len(identity.granted) >= before + 3)
    user.send(random_feed(seed=2))
    user.assert_equals_replay()
    identity.lifetime, before = 3600, len(identity.granted)
    service.until(lambda: len(identity.granted) > before)
    assert found(service) == []
    assert not any(secret in caplog.text for secret in (SECRET, *identity.granted))


def test_one_token_serves_all_connections(managed, identity):
    before = len(identity.granted)
    managed("OAUTH").send([b"{}"])
    assert len(identity.granted) == before + 1


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"oauth_client_secret": "hunter2-wrong"}, "refused the client signals (invalid_client)"),
        ({"oauth_audience": "other"}, "refused the login. Check oauth_scope, oauth_audience"),
    ],
)
def test_wrong_login_is_named_and_never_shown(managed, wrong, said):
    (fault,) = found(managed("OAUTH", **wrong))
    assert said in fault


def test_endpoint_that_is_away_is_waited_for_once_the_last_token_has_expired(managed, identity):
    settings, now = managed("OAUTH").settings, time.time()
    tokens = login.Tokens(login._source(settings, {}), lambda: now)
    first, identity.status = tokens.token(), 503
    now += 3000
    assert tokens.token() == first
    now += 700
    with pytest.raises(UnavailableError, match="failed, with status 503"):
        tokens.current()
    identity.status, before = None, len(identity.granted)
    assert [tokens.token()] == identity.granted[before:]


def test_certificate_of_the_endpoint_is_verified(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    with Identity(tls) as endpoint:
        client = {"oauth_client_id": CLIENT, "oauth_client_secret": SECRET + "\n"}
        settings = Settings(oauth_token_url=endpoint.url, **client)
        with pytest.raises(StreamError, match="certificate that cannot be verified"):
            login.token_options(settings, {})
        options = login.token_options(settings, {"ssl_cafile": str(trusted)})
        endpoint.shutdown()
    assert options["security_protocol"] == "SASL_SSL"
    assert [options["sasl_oauth_token_provider"].token()] == endpoint.granted


def test_ray_workers_get_no_kafka_secret(managed):
    assert b"hunter2" not in pickle.dumps(shard_parts(managed("OAUTH").settings, []))


def test_msk_iam_logs_in_with_a_signed_request(managed):
    service = managed("IAM").start("ingest")
    service.send(random_feed(size=20))
    service.drain()
    assert sum(service.records().values()) == 20


def test_msk_iam_with_a_wrong_key_is_refused(managed, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2-wrong")
    (fault,) = found(managed("IAM"))
    assert "refused the login. Check the AWS credentials" in fault


@pytest.mark.parametrize("asked", [False, True])
def test_metadata_service_is_asked_only_on_request(managed, identity, monkeypatch, asked):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    identity.paths.clear()
    (fault,) = found(managed("IAM", aws_instance_role=asked))
    assert ("gave no credentials" if asked else "STREAM_AWS_INSTANCE_ROLE") in fault
    assert bool(identity.paths) == asked


def test_msk_iam_names_its_extra(managed, monkeypatch):
    monkeypatch.setitem(sys.modules, "stream.broker.login.msk", None)
    assert "signal-stream[msk]" in found(managed("IAM"))[0]


def test_region_comes_from_the_name_of_an_msk_broker():
    assert login._region("boot-x.c2.kafka-serverless.us-east-2.amazonaws.com:9098") == "us-east-2"
    assert login._region("b-1.news.abc.c3.kafka.ap-south-1.amazonaws.com:9098") == "ap-south-1"


def test_topic_is_created_without_a_refused_setting_and_the_cost_is_said(managed, caplog):
    service = managed()
    lists = service.settings.lists
    prepare(service.settings)
    configs = service.topics.configs(lists)
    assert (configs["cleanup.policy"], configs["max.message.bytes"]) == ("compact", "8388608")
    cost = f"On {lists}, there is no deadline for erased data"
    assert "Kafka refused" in caplog.text
    assert cost in caplog.text
    assert any(cost in warning for warning in found(service, "warning"))


def test_topic_is_not_created_without_compaction(managed):
    with pytest.raises(StreamError, match=r"No compaction on this plan.*cleanup.policy=compact"):
        prepare(managed(name="basic").settings)


@pytest.mark.parametrize(("lease", "bound"), [("5s", "below"), ("1h", "above")])
def test_lease_that_the_broker_refuses_is_caught_by_check_and_ends_ingest(managed, lease, bound):
    service = managed(lease=lease)
    prepare(service.settings)
    (fault,) = found(service)
    assert f"--lease {lease}, which is {bound}" in fault
    assert fault.endswith("Pass --lease 6s.")
    groups = service.topics.ask(lambda admin: admin.list_groups())
    assert service.settings.group_id not in str(groups), "check changes nothing"
    with pytest.raises(StreamError, match="refused --lease"):
        service.start("ingest").until(lambda: False, 30)
    service._roles.clear()
