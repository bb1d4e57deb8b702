"""Polls of a bounded size, by the record or, several times faster, by the batch.

kafka-python bounds only the compressed bytes of a fetch. It still checks CRCs, drops aborted
transactions and keeps the positions. tests/broker/internals/ holds both ways to its public path.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from stream.broker.internals.expansion import RECORD_BYTES, CutValue, Piece, pieces, without_headers
from stream.broker.internals.records import Columns, Head, encode_record, read_batches

# A poll ends with the piece that takes it to this many expanded bytes.
POLL_BYTES = 8 << 20


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def pieces(self) -> Iterable[Piece]:
        data = bytes(memoryview(self._buffer)[self._pos :])
        return pieces(self.compression_type, data, self._num_records)


class _ByRecord(_Batch):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        for body, records, _, cut_from in self.pieces():
            self._read_from(body, 0)
            for _ in range(records):
                try:
                    record = self._read_msg()
                except UnicodeDecodeError:  # in a header's name, which brokers let through
                    alone, after = without_headers(body, self._pos)
                    self._read_from(alone, 0)
                    record = self._read_msg()
                    self._read_from(body, after)
                if cut_from:
                    record._value = CutValue.of(record.value, cut_from)
                yield record

    def _read_from(self: Any, body: bytes, at: int) -> None:
        self._buffer, self._pos = body, at


class _ByPiece(_Batch):
    """Yields a record for each piece, with a head for a key and its records' bytes for a value."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        base, kind = self.base_offset, self.timestamp_type
        by_broker = kind == self.LOG_APPEND_TIME
        stamp = self.max_timestamp if by_broker else self.first_timestamp
        for body, records, last, cut_from in self.pieces():
            head = Head(base, stamp, by_broker, records)
            offset = self.last_offset if last is None else base + last
            value = CutValue.of(body, cut_from) if cut_from else body
            size = len(body) + records * RECORD_BYTES
            yield DefaultRecord(size, offset, stamp, kind, head, value, [])


class _Batches:
    def __init__(self, records: Any, kind: type[_Batch]) -> None:
        self._records, self._kind = records, kind

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch:
            batch.__class__ = self._kind
        return batch


class _Records(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch brought from one partition."""

    kind: type[_Batch] = _ByRecord
    stop_at = 0  # in bytes read

    def _unpack_records(self, partition: Any, records: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _Batches(records, self.kind), *deserializers)

    def take(self, n: int) -> list[Any]:
        self._maybe_raise_next_inline_exception()
        taken = []
        try:
            for record in self.record_iterator:
                taken.append(record)
                if self.bytes_read >= self.stop_at or len(taken) == n:
                    break
        except Exception as error:
            # The position has passed those taken, so they go out first.
            if not taken:
                raise
            self._next_inline_exception = error
        return taken


class _Pieces(_Records):
    kind = _ByPiece


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    PartitionRecords: type[_Records] = _Records

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        self._room = POLL_BYTES
        return super().fetched_records(*arguments, **options)

    def _append(self, drained: Any, part: Any, most: int, update_offsets: bool) -> Any:
        part.stop_at = part.bytes_read + self._room
        taken = super()._append(drained, part, most, update_offsets)
        self._room = part.stop_at - part.bytes_read
        # Claiming all the records that were wanted ends the poll. The rest wait for the next.
        return taken if self._room > 0 else most


def bound_polls(consumer: Any) -> None:
    consumer._fetcher.__class__ = _BoundedFetcher


def poll_whole_batches(consumer: Any) -> None:
    """From now on, what the consumer polls has to go through `unpack`."""
    consumer._fetcher.PartitionRecords = _Pieces


def unpack(partitions: Iterable[list[Any]]) -> tuple[Columns, list[int]]:
    """The records polled from some partitions, and how many each gave.

    A partition's first batch can begin before the position.
    """
    batches = [list(map(_as_batch, polled)) for polled in partitions]
    sizes = [sum(head.records for head, _ in own) for own in batches]
    every = list(chain.from_iterable(batches))
    read, row = read_batches(every), 0
    for head, body in every:
        if isinstance(body, CutValue):
            values = list(read.values)
            values[row] = CutValue.of(values[row] or b"", body.size)
            read = read._replace(values=values)
        row += head.records
    return read, sizes


def _as_batch(polled: Any) -> tuple[Head, bytes]:
    if isinstance(polled.key, Head):
        return polled.key, polled.value
    # A single record, written before Kafka 0.11.
    by_broker = polled.timestamp_type == DefaultRecordBatch.LOG_APPEND_TIME
    head = Head(polled.offset, polled.timestamp or 0, by_broker, 1)
    return head, encode_record(0, polled.key, polled.value, ())
