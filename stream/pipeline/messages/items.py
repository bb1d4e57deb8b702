"""Recommendations as the JSON messages of their topic, and digests that tell when one changed."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import Digests, fold, padded_digests
from stream.model.arrays import Ints, Mask, bounds_of
from stream.model.recommend.scoring import Picks
from stream.model.threads import blocks
from stream.model.topk import MILLION
from stream.pipeline.messages.json_text import compact_json, joined, quoted

_CHUNK_ITEMS = 40_000


def render_items(
    users: pa.Array,
    items: pa.Array,
    titles: pa.Array,
    picks: Picks,
    head: Mapping[str, object],
    rows: Ints,
) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """`head` has the fields that all messages share."""
    for block in blocks(len(rows), _CHUNK_ITEMS // picks.items.shape[1]):
        chunk = rows[block]
        filled = picks.items[chunk] >= 0
        chosen, sharers = picks.items[chunk][filled], picks.sharers[chunk][filled]
        named = sharers >= 0
        entries = joined(
            '{"item":',
            _quoted(items, chosen),
            joined(',"title":', _quoted(titles, chosen)).fill_null(""),
            ',"score":',
            pc.cast(picks.scores[chunk][filled], pa.string()),
            ',"neighbours":',
            pc.cast(picks.neighbours[chunk][filled], pa.string()),
            joined(',"shared_by":[', _commas(_quoted(users, sharers[named]), named), "]")
            if picks.sharers.shape[2]
            else "",
            "}",
        )
        middle = f',{compact_json(head)[1:-1]},"items":['
        messages = joined('{"user":', _quoted(users, chunk), middle, _commas(entries, filled), "]}")
        yield (
            users.take(chunk).cast(pa.binary()).to_pylist(),
            messages.cast(pa.binary()).to_pylist(),
        )


def item_digests(items: pa.Array, picks: Picks) -> Digests:
    return fold(padded_digests(items)[picks.items])


def content_digests(users: pa.Array, items: pa.Array, titles: pa.Array, picks: Picks) -> Digests:
    fields = [
        padded_digests(items)[picks.items],
        padded_digests(titles.fill_null(""))[picks.items],
        np.rint(picks.scores * MILLION).astype(np.uint64),
        picks.neighbours.astype(np.uint64),
    ]
    if picks.sharers.size:
        fields.append(padded_digests(users)[picks.sharers].reshape(len(users), -1))
    return fold(np.column_stack([fold(field) for field in fields]))


def _quoted(texts: pa.Array, places: Ints) -> pa.Array:
    """The texts at `places` as JSON strings, each encoded once. A null stays null."""
    distinct = pa.array(places).dictionary_encode()
    return quoted(texts.take(distinct.dictionary)).take(distinct.indices)


def _commas(texts: pa.Array, filled: Mask) -> pa.Array:
    """For each row of `filled`, as many of the texts as it marks, with commas."""
    offsets = bounds_of(filled.sum(axis=1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), pa.scalar(",", texts.type))
