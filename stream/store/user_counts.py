"""One user's counts, picked out of the sealed blocks of the user's shard."""

from bisect import bisect_left

import numpy as np
import pyarrow as pa

from stream.events.digests import user_digest
from stream.pipeline.window import Window
from stream.store.blocks import decode_block
from stream.store.connection import Store

_ROWS = pa.schema({"concept": pa.string(), "interval": pa.int64(), "count": pa.int64()})


def read_user_counts(store: Store, user: str, window: Window) -> pa.Table:
    """A table of concept, interval and count."""
    digest, intervals = user_digest(user), range(window.start, window.end)
    shard = digest % len(store.shards)
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        # A `forget` counts from its marker on, even if no leader has rewritten the blocks yet.
        pipeline.hget(store.key(shard, "forgotten"), digest.to_bytes(8, "little"))
        for interval in intervals:
            pipeline.get(store.key(shard, f"block:{interval}"))
        erased_through, *blocks = pipeline.execute()

    parts = [
        _rows_of(decode_block(block), user, interval)
        for interval, block in zip(intervals, blocks, strict=True)
        if block and not (erased_through and interval <= int(erased_through))
    ]
    return pa.Table.from_batches([part for part in parts if part is not None], _ROWS)


def is_forgotten(store: Store, user: str) -> bool:
    digest = user_digest(user)
    key = store.key(digest % len(store.shards), "forgotten")
    with store.redis() as client:
        return client.hget(key, digest.to_bytes(8, "little")) is not None


def _rows_of(block: pa.RecordBatch, user: str, interval: int) -> pa.RecordBatch | None:
    """A block's names and its rows are both in the order of the users."""
    users = block["user"]
    names = users.dictionary
    number = bisect_left(names, user, key=lambda name: name.as_py())
    if number == len(names) or names[number].as_py() != user:
        return None
    first, end = np.searchsorted(users.indices.to_numpy(), np.array([number, number + 1], np.int32))
    rows = block[first:end]
    columns = [rows["concept"].dictionary_decode(), np.full(len(rows), interval), rows["count"]]
    return pa.record_batch(columns, _ROWS)
