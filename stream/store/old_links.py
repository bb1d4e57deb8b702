"""Format 1 kept an event's link as it was written, tracking and all.

Its counts are respelled as they are read. Its hides know an item only by the digest of that
spelling, so they are carried over once, while the store still shows what the spellings were.
"""

import re
import struct
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from stream.events.controls import Marker, winners
from stream.events.digests import item_digest
from stream.events.limits import ITEM_PREFIX, TITLE_PREFIX
from stream.events.links import canonical_item, canonical_items
from stream.store.connection import Store
from stream.store.markers import read_markers

_ITEM_IN_INCREMENTS = re.compile(rb"\xff%s([^\xfe\xff]+)" % ITEM_PREFIX.encode())
_BATCHES_AT_ONCE = 32


def respelled(concepts: pa.Array) -> pa.Array:
    """The concepts with each link as it is counted now, in items and in their titles."""
    if (items := pc.starts_with(concepts, ITEM_PREFIX)).true_count:
        links = canonical_items(pc.utf8_slice_codeunits(concepts.filter(items), len(ITEM_PREFIX)))
        named = pc.binary_join_element_wise(ITEM_PREFIX, links, "")
        concepts = pc.replace_with_mask(concepts, items, named)
    if (titles := pc.starts_with(concepts, TITLE_PREFIX)).true_count:
        pairs = pc.utf8_slice_codeunits(concepts.filter(titles), len(TITLE_PREFIX))
        pairs = pc.split_pattern(pairs, "\n", max_splits=1, reverse=True)
        links, texts = canonical_items(pc.list_element(pairs, 0)), pc.list_element(pairs, 1)
        named = pc.binary_join_element_wise(TITLE_PREFIX, links, "\n", texts, "")
        concepts = pc.replace_with_mask(concepts, titles, named)
    return concepts


def carry_hides(store: Store) -> None:
    """Hide each link that is hidden under an old spelling, as of the same time. Safe to repeat."""
    latest = {one.target: one for one in winners(read_markers(store)) if one.action != "forget"}
    hides = {target: one.time for target, one in latest.items() if one.action == "hide"}
    if not hides:
        return
    for item in _stored_items(store):
        if (time := hides.get(item_digest(item))) is None:
            continue
        carried = Marker("hide", item_digest(canonical_item(item)), time)
        if carried.target not in latest or latest[carried.target].rank < carried.rank:
            latest[carried.target] = carried
            field, value = carried.target.to_bytes(8, "little"), struct.pack("<cd", b"h", time)
            with store.redis() as client:
                client.hset(store.key(0, "hidden"), field, value)


def _stored_items(store: Store) -> Iterator[str]:
    with store.redis() as client:
        for shard in store.shards:
            for key in store.key(shard, "live"), store.key(shard, "frozen"):
                # Each batch's increments are followed by its ids.
                for start in range(0, client.llen(key), 2 * _BATCHES_AT_ONCE):
                    batches = client.lrange(key, start, start + 2 * _BATCHES_AT_ONCE - 1)[::2]
                    yield from map(bytes.decode, {*_ITEM_IN_INCREMENTS.findall(b"".join(batches))})
            for interval in client.hgetall(store.key(shard, "blocks")):
                if block := client.get(store.key(shard, f"block:{int(interval)}")):
                    names = pa.ipc.open_stream(block).read_next_batch()["concept"].dictionary
                    items = names.filter(pc.starts_with(names, ITEM_PREFIX))
                    yield from pc.utf8_slice_codeunits(items, len(ITEM_PREFIX)).to_pylist()
