"""Recommendations as the JSON messages of their topic, and digests that tell when one changed."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import Digests, digests
from stream.model.arrays import Ints, Mask, bounds_of
from stream.model.pairs import MILLION
from stream.model.threads import blocks
from stream.model.voting import Picks
from stream.pipeline.render import compact_json, mix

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
        entries = _join(
            '{"item":',
            _quoted(items, chosen),
            _join(',"title":', _quoted(titles, chosen)).fill_null(""),
            ',"score":',
            pc.cast(picks.scores[chunk][filled], pa.string()),
            ',"neighbours":',
            pc.cast(picks.neighbours[chunk][filled], pa.string()),
            _join(',"shared_by":[', _commas(_quoted(users, sharers[named]), named), "]")
            if picks.sharers.shape[2]
            else "",
            "}",
        )
        middle = f',{compact_json(head)[1:-1]},"items":['
        messages = _join('{"user":', _quoted(users, chunk), middle, _commas(entries, filled), "]}")
        yield (
            users.take(chunk).cast(pa.binary()).to_pylist(),
            messages.cast(pa.binary()).to_pylist(),
        )


def item_digests(items: pa.Array, picks: Picks) -> Digests:
    return _fold(_digests_at(items, picks.items))


def content_digests(users: pa.Array, items: pa.Array, titles: pa.Array, picks: Picks) -> Digests:
    fields = [
        _digests_at(items, picks.items),
        _digests_at(titles.fill_null(""), picks.items),
        np.rint(picks.scores * MILLION).astype(np.uint64),
        picks.neighbours.astype(np.uint64),
    ]
    if picks.sharers.size:
        fields.append(_digests_at(users, picks.sharers).reshape(len(users), -1))
    return _fold(np.column_stack([_fold(field) for field in fields]))


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _quoted(texts: pa.Array, places: Ints) -> pa.Array:
    """The texts at `places` as JSON strings, each encoded once. A null stays null."""
    distinct = pa.array(places).dictionary_encode()
    used = texts.take(distinct.dictionary).to_pylist()
    quoted = [None if text is None else compact_json(text) for text in used]
    return pa.array(quoted, pa.string()).take(distinct.indices)


def _commas(texts: pa.Array, filled: Mask) -> pa.Array:
    """For each row of `filled`, as many of the texts as it marks, with commas."""
    offsets = bounds_of(filled.sum(axis=1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), ",")


def _digests_at(names: pa.Array, places: Ints) -> Digests:
    return np.append(digests(names), np.uint64(0))[places]


def _fold(columns: Digests) -> Digests:
    return reduce(mix, np.ascontiguousarray(columns.T))
