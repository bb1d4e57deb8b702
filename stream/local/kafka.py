"""A real, single-node Apache Kafka in KRaft mode on loopback."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from stream.local.jars import kafka_jars
from stream.local.programs import JAVA
from stream.local.server import HOST, Server, free_port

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
