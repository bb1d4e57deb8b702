"""The compact forms that one shard's interval is sealed into."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests
from stream.model.arrays import bounds_of, marked, renumbering, run_bounds, sorting_order
from stream.pipeline.counts import COUNTS
from stream.pipeline.vocabulary import number_arrays
from stream.store.old_links import respelled

_IDS_PER_BUCKET = 16
# Blocks are small: Arrow's threads cost more than they save.
_READING = pa.ipc.IpcReadOptions(use_threads=False)
_WRITING = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


def merge(parts: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """One row for each user and concept, in their order, with dictionaries of the names in use."""
    user, users = _sorted_codes([part["user"] for part in parts])
    concept, concepts = _sorted_codes([part["concept"] for part in parts])
    order = sorting_order(pairs := user.astype(np.int64) * len(concepts) + concept)
    firsts = run_bounds(pairs[order])[:-1]
    counts, seconds = (
        np.concatenate([part[name].to_numpy() for part in parts])[order]
        for name in ("count", "second")
    )
    if len(firsts) < len(order):
        counts, seconds = np.add.reduceat(counts, firsts), np.minimum.reduceat(seconds, firsts)
        order = order[firsts]
    user, concept = user[order], concept[order]
    return pa.record_batch(
        {
            "user": pa.DictionaryArray.from_arrays(user, users),
            "concept": pa.DictionaryArray.from_arrays(concept, concepts),
            "count": counts,
            "second": seconds,
        }
    )


def _sorted_codes(columns: Sequence[pa.DictionaryArray]) -> tuple[np.ndarray, pa.StringArray]:
    # Sorted names compress better, and make a block's bytes depend on its counts alone.
    names, numbers = number_arrays([column.dictionary for column in columns])
    codes = np.concatenate(
        [own.take(column.indices.to_numpy()) for own, column in zip(numbers, columns, strict=True)]
    )
    if (used := marked(codes, len(names))).all():
        return codes, names
    return renumbering(used)[codes], names.filter(used)


def encode_block(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=_WRITING) as writer:
        writer.write_batch(rows)
    return bytes(sink.getvalue())


def decode_block(block: bytes) -> pa.RecordBatch:
    rows = pa.ipc.open_stream(block, options=_READING).read_next_batch()
    if "second" in rows.schema.names:
        return rows
    # Sealed in format 1.
    rows = rows.append_column("second", np.zeros(len(rows), np.int32))
    concepts = rows["concept"]
    if (names := respelled(concepts.dictionary)) == concepts.dictionary:
        return rows
    concepts = pa.DictionaryArray.from_arrays(concepts.indices, names)
    return merge([rows.set_column(1, "concept", concepts)])


def as_counts(rows: pa.RecordBatch, interval: int) -> pa.RecordBatch:
    user, concept, count, second = rows.columns
    return pa.record_batch([user, concept, np.full(len(rows), interval), count, second], COUNTS)


def encode_ids(ids: Digests) -> bytes:
    """A hash table that count.lua can search with two short reads, at about 8.3 bytes an id.

    First the number of buckets, then where each starts and where the last ends (all uint32),
    then the ids (uint64). An id's bucket is its low 32 bits modulo the number of buckets.
    """
    buckets = len(ids) // _IDS_PER_BUCKET + 1
    bucket = ids.astype(np.uint32) % buckets
    order = sorting_order(bucket)
    starts = 4 * (buckets + 2) + 8 * bounds_of(np.bincount(bucket, minlength=buckets))
    return np.append(buckets, starts).astype("<u4").tobytes() + ids[order].astype("<u8").tobytes()


def decode_ids(table: bytes) -> Digests:
    buckets = int.from_bytes(table[:4], "little")
    return np.frombuffer(table, "<u8", offset=4 * (buckets + 2))


class Block:
    """Sealed rows, in which a user's are found without giving up the GIL.

    Arrow and NumPy would give it up for each block, and a request would each time wait for it.
    """

    def __init__(self, rows: pa.RecordBatch) -> None:
        self.rows, users = rows, rows["user"]
        _, offsets, text = (names := users.dictionary).buffers()
        self._starts = memoryview(np.frombuffer(offsets, np.int32)[names.offset :])
        self._text, self._names = memoryview(text), range(len(names))
        self._users = memoryview(users.indices.to_numpy())

    def of_user(self, user: bytes) -> pa.RecordBatch | None:
        """A slice, since the names and the rows are both in the order of the users."""
        number = bisect_left(self._names, user, key=self._name)
        if number not in self._names or self._name(number) != user:
            return None
        first = bisect_left(self._users, number)
        return self.rows.slice(first, bisect_right(self._users, number, first) - first)

    def _name(self, number: int) -> bytes:
        return self._text[self._starts[number] : self._starts[number + 1]].tobytes()
