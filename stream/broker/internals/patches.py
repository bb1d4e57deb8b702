"""Writing whole record batches, several times faster than a record at a time; joining a group.

The library still compresses, numbers and retries. tests/broker/internals/test_patches.py holds this
to its public path.
"""

import time
from collections.abc import Sequence
from typing import Any

from kafka import TopicPartition
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stream.errors import UnavailableError

_PATIENCE = 120


def send_batch(producer: Any, topic: str, partition: int, records: Sequence[bytes]) -> Any:
    """Queue records, encoded by `records` as one batch. Returns a future for all of them."""
    place, now_ms = TopicPartition(topic, partition), int(time.time() * 1000)
    config, accumulator = producer.config, producer._accumulator
    # Splitting a refused batch would lose track of every record without a future of its own.
    producer._sender._can_split = lambda *_: False

    memory = MemoryRecordsBuilder(2, config["compression_attrs"], batch_size=0)
    builder = memory._builder
    builder._buffer += b"".join(records)
    builder._first_timestamp = builder._max_timestamp = now_ms
    builder._num_records = memory._next_offset = len(records)
    builder._last_offset = len(records) - 1
    batch = ProducerBatch(place, memory)
    future = FutureRecordMetadata(batch.produce_future, 0, now_ms, None, -1, -1, -1)

    if config["transactional_id"]:
        producer._transaction_manager.maybe_add_partition_to_transaction(place)
    with accumulator._tp_lock(place):
        accumulator._batches[place].append(batch)
        accumulator._incomplete.add(batch)
    producer._sender.wakeup()
    return future


def finish_joins(consumer: Any) -> None:
    """kafka-python 3.0.13 throws away an assignment that arrives between two polls.

    It then joins again, which may miss again, or waits for ever with its heartbeat turned off.
    """
    coordinator = consumer._coordinator
    join = coordinator.ensure_active_group

    def join_to_the_end(timeout_ms: float | None = None) -> bool:
        if not join(timeout_ms=_PATIENCE * 1000):
            raise UnavailableError(
                f"The group {coordinator.group_id} did not settle in {_PATIENCE} s."
            )
        return True

    coordinator.ensure_active_group = join_to_the_end
