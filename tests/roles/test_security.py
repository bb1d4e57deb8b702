"""A locked-down Kafka and Redis: TLS, logins, and exactly the permissions of docs/security.md."""

import json
import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from stream.admin.checks import prepare
from stream.local.kafka import KafkaServer
from stream.local.process import free_port
from stream.local.redis import RedisServer
from tests.feeds import random_feed
from tests.service import Service, command

PASSWORD = "hunter2-never-shown"
DOCS = (Path(__file__).parents[2] / "docs/security.md").read_text()
NAMES = {
    "name": "signals",
    "events_topic": "corp.clicks",
    "lists_topic": "corp.alike",
    "recommendations_topic": "corp.news",
    "dead_letters_topic": "corp.refused",
    "controls_topic": "corp.erasures",
    "group": "corp-group",
    "transactional_id": "corp-transactions",
}
_SECURITY = "org.apache.kafka.common.security"


def documented_acls():
    """(resource type, setting, operation) from the table of what the service needs."""
    rows = re.findall(
        r"^\| (topic|group|transactional id) \| `--([\w-]+)` \| ([A-Z, ]+) \|", DOCS, re.M
    )
    assert len(rows) == 7
    return [
        (kind, flag.replace("-", "_"), op) for kind, flag, ops in rows for op in ops.split(", ")
    ]


def grant(admin, user, acls):
    resources = {"topic": "TOPIC", "group": "GROUP", "transactional id": "TRANSACTIONAL_ID"}
    allowed = [
        ACL(
            f"User:{user}",
            "*",
            ACLOperation[operation],
            ACLPermissionType.ALLOW,
            ResourcePattern(ResourceType[resources[kind]], NAMES.get(setting, "signals.items")),
        )
        for kind, setting, operation in acls
    ]
    assert not admin.create_acls(allowed)["failed"]


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    authority, ca, pem = trustme.CA(), folder / "ca.pem", folder / "server.pem"
    certificate = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(ca)
    # Java reads only PKCS #8.
    pem.write_bytes(_as_pkcs8(certificate) + certificate.cert_chain_pems[0].bytes())
    logins = f'user_plain="{PASSWORD}" user_reader="{PASSWORD}"'
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(pem),
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.secure.plain.sasl.jaas.config": (
            f"{_SECURITY}.plain.PlainLoginModule required {logins};"
        ),
        "listener.name.secure.scram-sha-512.sasl.jaas.config": (
            f"{_SECURITY}.scram.ScramLoginModule required;"
        ),
    }
    port = free_port()
    tls = ["--tls-port", str(port), "--tls-cert-file", str(pem), "--tls-key-file", str(pem)]
    with (
        KafkaServer(folder / "kafka", properties, listeners={"SECURE": "SASL_SSL"}) as kafka,
        RedisServer(folder / "redis", [*tls, "--tls-auth-clients", "no"]) as redis,
    ):
        owner = Service(kafka=kafka.address, redis=redis.url, **NAMES)
        prepare(owner.settings)
        scram = UserScramCredentialUpsertion("scram", ScramMechanism.SCRAM_SHA_512, PASSWORD)
        owner.topics.ask(lambda admin: admin.alter_user_scram_credentials([scram]))
        reading = [acl for acl in documented_acls() if acl[0] == "topic" and acl[2] == "READ"]
        for user, acls in (
            ("plain", documented_acls()),
            ("scram", [*documented_acls(), ("topic", "items_topic", "READ")]),
            ("reader", reading),
        ):
            owner.topics.ask(lambda admin, user=user, acls=acls: grant(admin, user, acls))
        rules = re.search(r"^ACL SETUSER signals on >PASSWORD (.*)$", DOCS, re.M)[1].split()
        with owner.store.redis() as client:
            for user, more in (("signals", []), ("limited", ["-hincrby", "-rename"])):
                client.execute_command("ACL SETUSER", user, "on", f">{PASSWORD}", *rules, *more)

        def env(user="plain", password=PASSWORD, redis_user="signals", trust=True):
            options = {
                "security_protocol": "SASL_SSL",
                "sasl_mechanism": "SCRAM-SHA-512" if user == "scram" else "PLAIN",
                "sasl_plain_username": user,
                "sasl_plain_password": password,
                "bootstrap_timeout_ms": 3000,
            } | ({"ssl_cafile": str(ca)} if trust else {})
            query = f"?ssl_ca_certs={ca}" if trust else ""
            return owner.env | {
                "STREAM_KAFKA": kafka.addresses["SECURE"],
                "STREAM_KAFKA_OPTIONS": json.dumps(options),
                "STREAM_REDIS": f"rediss://{redis_user}:{password}@127.0.0.1:{port}{query}",
            }

        yield SimpleNamespace(owner=owner, env=env)
        owner.close()


def _as_pkcs8(certificate):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption())


def errors(env):
    checked = command("check", "--json", env=env)
    assert PASSWORD not in checked.stdout + checked.stderr
    found = [f["message"] for f in json.loads(checked.stdout)["findings"] if f["level"] == "error"]
    assert checked.returncode == bool(found)
    return found


@pytest.mark.parametrize("user", [pytest.param("plain", marks=pytest.mark.long), "scram"])
def test_service_runs_over_tls_with_only_the_documented_permissions(secure, user):
    owner, env = secure.owner, secure.env(user)
    assert errors(env) == []
    owner.send_catalogue([{"item": "retracted", "withdrawn": True}])
    running = owner.spawn("run", env=env, stderr=subprocess.PIPE, text=True)
    owner.send([*random_feed(seed=user), b"bad"])
    owner.assert_equals_replay()
    assert owner.read(NAMES["dead_letters_topic"])
    status = command("status", "--json", env=env)
    assert json.loads(status.stdout)["lag"] == 0
    # The catalogue is optional, and only one of the two may read it.
    assert json.loads(status.stdout)["catalogue"]["withdrawn"] == (user == "scram")
    running.send_signal(signal.SIGTERM)
    logs = running.communicate(timeout=10)[1]
    assert "Published" in logs
    assert PASSWORD not in logs + status.stdout + status.stderr


def test_certificates_are_verified_by_default(secure):
    redis, kafka = errors(secure.env(trust=False))
    assert "certificate that cannot be verified" in redis
    assert "certificate that cannot be verified" in kafka


@pytest.mark.parametrize("user", ["plain", "scram"])
def test_wrong_password_is_named_and_never_shown(secure, user):
    redis, kafka = errors(secure.env(user, password=PASSWORD + "-wrong"))
    assert "refused the login" in redis
    assert "refused the login" in kafka


def test_check_names_each_missing_permission(secure):
    redis, *kafka = errors(secure.env("reader", redis_user="limited"))
    assert "denies HINCRBY, RENAME" in redis
    assert kafka == [
        "Missing WRITE on the topic corp.alike.",
        "Missing WRITE on the topic corp.news.",
        "Missing WRITE on the topic corp.refused.",
        "Missing WRITE on the topic corp.erasures.",
        "Missing READ on the group corp-group.",
        "Missing WRITE on the transactional id corp-transactions.",
    ]


def test_run_ends_with_the_reason_when_a_permission_is_missing(secure):
    ended = command("run", env=secure.env("reader"))
    assert ended.returncode == 1
    assert "denied a permission" in ended.stderr
    assert "Traceback" not in ended.stderr
