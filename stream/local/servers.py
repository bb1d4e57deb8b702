"""A throwaway Kafka and Redis, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stream.local.kafka import KafkaServer
from stream.local.redis import RedisServer


@dataclass(frozen=True)
class LocalServers:
    kafka: KafkaServer
    redis: RedisServer


@contextmanager
def local_servers() -> Iterator[LocalServers]:
    """Both servers, ready for clients. They and their data are gone on exit."""
    with TemporaryDirectory(prefix="signal-stream-") as folder, ExitStack() as running:
        kafka = KafkaServer(Path(folder, "kafka"))
        redis = RedisServer(Path(folder, "redis"))
        for server in (redis, kafka):
            # A clean shutdown would only save data that is about to be deleted.
            running.callback(server.kill)
            server.launch()
        for server in (redis, kafka):
            server.wait_until_ready()
        yield LocalServers(kafka, redis)
