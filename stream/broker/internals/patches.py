"""Reading and writing whole record batches, several times faster than a record at a time.

This reaches below kafka-python's public API, which is why its version is pinned. The library still
checks CRCs, drops aborted transactions, compresses, numbers and retries.
tests/broker/internals/test_patches.py holds both directions to its public path.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stream.broker.internals.records import Columns, Head, encode_record, read_batches
from stream.errors import UnavailableError

_PATIENCE = 120


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Yields one record, with the batch's head for a key and its records' bytes for a value."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        self._maybe_uncompress()
        by_broker = self.timestamp_type == self.LOG_APPEND_TIME
        stamp = self.max_timestamp if by_broker else self.first_timestamp
        head = Head(self.base_offset, stamp, by_broker, self.records_count)
        body = bytes(memoryview(self._buffer)[self._pos :])
        yield DefaultRecord(len(body), self.last_offset, stamp, self.timestamp_type, head, body, [])


class _WholeBatches:
    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
            batch.__class__ = _WholeBatch
        return batch


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, records: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _WholeBatches(records), *deserializers)


def poll_whole_batches(consumer: Any) -> None:
    """From now on, what the consumer polls has to go through `unpack`."""
    consumer._fetcher.PartitionRecords = _PartitionBatches


def unpack(partitions: Iterable[list[Any]]) -> tuple[Columns, list[int]]:
    """The records polled from some partitions, and how many each gave.

    A partition's first batch can begin before the position.
    """
    batches = [list(map(_as_batch, polled)) for polled in partitions]
    sizes = [sum(head.records for head, _ in own) for own in batches]
    return read_batches(list(chain.from_iterable(batches))), sizes


def _as_batch(polled: Any) -> tuple[Head, bytes]:
    if isinstance(polled.key, Head):
        return polled.key, polled.value
    # A single record, written before Kafka 0.11.
    by_broker = polled.timestamp_type == DefaultRecordBatch.LOG_APPEND_TIME
    head = Head(polled.offset, polled.timestamp or 0, by_broker, 1)
    return head, encode_record(0, polled.key, polled.value, ())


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
