"""A real, single-node Apache Kafka in KRaft mode on loopback, from jars pinned by checksum."""

import hashlib
import os
import secrets
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from jgo.constants import MAVEN_CENTRAL_URL
from jgo.maven import MavenContext, PythonResolver
from rich.progress import Progress

from stream.errors import StreamError
from stream.local.downloads import JAVA, cached
from stream.local.process import HOST, Server, free_port

MIRROR_VARIABLE = "SIGNAL_STREAM_MAVEN_MIRROR"

_PINS = files(__package__).joinpath("kafka-jars.txt").read_text(encoding="utf-8")
CHECKSUMS = dict(line.split() for line in _PINS.splitlines() if not line.startswith("#"))
_JVM_OPTIONS = (
    "-Xms256m",
    "-Xmx1g",
    # No collector threads competing with the clients for a small machine's cores.
    "-XX:+UseSerialGC",
    # A killed JVM would leave this file behind in the system's temporary folder.
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)

_DEFAULTS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    # One node has nothing to replicate to or spread over.
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # Groups form at once, and recover from a dead client in seconds.
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    # After a crash the controller refuses the broker until its old session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    # The default takes 128 MiB of heap at start-up. This holds 600,000 keys a pass.
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
}


def kafka_jars() -> Path:
    """The folder that holds the broker's jars, downloaded on first use."""
    pins = hashlib.sha256(repr(CHECKSUMS).encode()).hexdigest()[:8]
    return cached(f"kafka-{pins}", _download_all)


def _download_all(folder: Path, progress: Progress) -> None:
    repository = (os.environ.get(MIRROR_VARIABLE) or MAVEN_CENTRAL_URL).rstrip("/")
    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(
            repo_cache=Path(scratch),
            local_repos=[],
            remote_repos={"central": repository},
            resolver=PythonResolver(),
        )
        for coordinate in progress.track(CHECKSUMS, description="Downloading Apache Kafka"):
            jar = _download(maven, coordinate)
            jar.rename(folder / jar.name)


def _download(maven: MavenContext, coordinate: str) -> Path:
    way_out = f"Check the network, or set {MIRROR_VARIABLE} to a mirror of Maven Central."
    group, name, version = coordinate.split(":")
    try:
        jar: Path = maven.project(group, name).at_version(version).artifact().resolve()
    except (OSError, RuntimeError) as error:
        raise StreamError(f"Cannot download {coordinate}: {error}. {way_out}") from error
    # jgo only warns about a wrong checksum, and takes that checksum from the same server.
    if hashlib.sha256(jar.read_bytes()).hexdigest() != CHECKSUMS[coordinate]:
        raise StreamError(f"The download of {coordinate} has the wrong SHA-256. {way_out}")
    return jar


class KafkaServer(Server):
    """A broker whose `properties` override the defaults. They are read again at each start.

    `listeners` adds listeners by name and security protocol, such as {"SECURE": "SASL_SSL"}.
    Each gets a free port, found in `addresses`. `address` is the plaintext listener's.
    """

    name = "Kafka"
    ready_line = "Kafka Server started"

    def __init__(
        self,
        directory: Path,
        properties: Mapping[str, str] = {},
        *,
        listeners: Mapping[str, str] = {},
    ) -> None:
        super().__init__(directory)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **listeners}
        self.addresses = {name: f"{HOST}:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"]
        self.properties = {
            **_DEFAULTS,
            "listeners": _pairs(self.addresses, "://"),
            "listener.security.protocol.map": _pairs(protocols, ":"),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **properties,
        }

    @staticmethod
    def java_command() -> list[str]:
        """`java -cp ...`, to be followed by the class of a Kafka tool and its arguments."""
        return [str(JAVA.locate()), *_JVM_OPTIONS, "-cp", str(kafka_jars() / "*")]

    def _prepare(self) -> list[str]:
        java = self.java_command()
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        first_log_dir = self.directory / self.properties["log.dirs"].split(",")[0]
        if not (first_log_dir / "meta.properties").exists():
            cluster = f"--cluster-id={secrets.token_urlsafe(16)}"
            tool = [*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool"]
            if self._spawn([*tool, "format", cluster, f"--config={config}"]).wait() != 0:
                raise self._failure("its storage could not be formatted")
        return [*java, "kafka.Kafka", str(config)]


def _pairs(mapping: Mapping[str, str], separator: str) -> str:
    return ",".join(f"{key}{separator}{value}" for key, value in mapping.items())
