"""When a copy of ingest last read each partition, so that any process can tell that none does."""

from collections.abc import Iterable

from stream.offsets import Partition
from stream.store.connection import Store


def save_heartbeats(store: Store, partitions: Iterable[Partition], now: float) -> None:
    if times := {str(partition): now for partition in partitions}:
        with store.redis() as client:
            client.hset(_key(store), mapping=times)


def read_heartbeats(store: Store) -> dict[str, float]:
    """Unix times, by the partition's name."""
    with store.redis() as client:
        return {name.decode(): float(at) for name, at in client.hgetall(_key(store)).items()}


def _key(store: Store) -> str:
    return store.key("ingest", "heartbeats")
