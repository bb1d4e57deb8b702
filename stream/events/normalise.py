"""From checked fields to the columns that are counted."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import EVENTS, lengths, weights
from stream.events.digests import SEPARATOR, Digests, digests
from stream.events.limits import (
    HANDLE_PREFIX,
    ITEM_PREFIX,
    MAX_NAME_LENGTH,
    MAX_TITLE_LENGTH,
    TITLE_PREFIX,
)
from stream.events.text import MOST_CHARACTERS_A_BYTE, fits, normalise

_SEPARATOR = pa.scalar(SEPARATOR)
_ASCII_SPACE = "".join(filter(str.isspace, map(chr, range(128))))


def events_of(fields: pa.RecordBatch) -> pa.RecordBatch:
    """One event for each row. Where there is no concept and no item, its `concepts` is empty."""
    weight = weights(fields).astype(np.int64)
    return pa.record_batch(
        [
            fields["row"],
            fields["user"],
            _id_digests(fields["user"], fields["id"]),
            fields["time"],
            weight,
            _mentions(fields if weight.all() else _items_alone(fields, weight == 0)),
        ],
        EVENTS,
    )


def gather(parts: Sequence[tuple[pa.Array, pa.Array]], rows: int) -> pa.ListArray:
    """A list for each row, from parts that are (names, the ascending row of each). No blanks."""
    names: list[pa.Array] = []
    owners = []
    for texts, owner in parts:
        filled = lengths(texts) > 0
        if filled.any() or not names:
            names.append(texts if filled.all() else texts.filter(filled))
            owners.append(np.asarray(owner)[filled])
    values, owner = names[0], np.concatenate(owners)
    if len(names) > 1:
        values = pa.concat_arrays(names).take(np.argsort(owner, kind="stable"))
    offsets = np.zeros(rows + 1, np.int32)
    np.cumsum(np.bincount(owner, minlength=rows), out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, values)


def longer_once_normalised(
    concepts: pa.Array, tried: npt.NDArray[np.bool_]
) -> npt.NDArray[np.bool_]:
    """Which of the concepts `tried` grow past the limit. No expansion is kept to find out."""
    longer = np.zeros(len(concepts), bool)
    tried = tried & (lengths(concepts) * MOST_CHARACTERS_A_BYTE > MAX_NAME_LENGTH)
    if tried.any():
        tried &= ~pc.fill_null(pc.string_is_ascii(concepts), True).to_numpy(False)
    if tried.any():
        distinct = concepts.filter(tried).dictionary_encode()
        fitting = np.array(list(map(fits, distinct.dictionary.to_pylist())))
        longer[tried] = ~fitting[distinct.indices.to_numpy()]
    return longer


def _id_digests(users: pa.Array, ids: pa.Array) -> Digests:
    if not (has_id := lengths(ids) > 0).any():
        return np.zeros(len(ids), np.uint64)
    both = pc.binary_join_element_wise(
        users.view(pa.binary()), ids.view(pa.binary()), _SEPARATOR, null_handling="replace"
    )
    return digests(both) * has_id


def _items_alone(fields: pa.RecordBatch, declined: npt.NDArray[np.bool_]) -> pa.RecordBatch:
    """A "not this" is about its item, and says nothing else."""
    kept = pa.array(np.arange(len(fields)), mask=declined)
    for name in ("concepts", "title", "handle"):
        fields = fields.set_column(
            fields.schema.get_field_index(name), name, fields[name].take(kept)
        )
    return fields


def _mentions(fields: pa.RecordBatch) -> pa.ListArray:
    """Each event's concepts, and then its item, the item's title and the user's handle."""
    concepts, each = fields["concepts"], np.arange(len(fields))
    parts = [(_normalised(concepts.flatten()), pc.list_parent_indices(concepts))]
    if fields["item"].null_count < len(fields):
        item, title = _or_null(fields["item"]), _one_line(fields["title"], MAX_TITLE_LENGTH)
        parts += [
            (_joined(ITEM_PREFIX, item), each),
            (_joined(TITLE_PREFIX, item, "\n", title), each),
        ]
    mentions = gather(parts, len(fields))
    if fields["handle"].null_count == len(fields):
        return mentions
    counted = np.flatnonzero(lengths(mentions))
    handles = _joined(HANDLE_PREFIX, _one_line(fields["handle"].take(counted), MAX_NAME_LENGTH))
    parts = [(mentions.flatten(), pc.list_parent_indices(mentions)), (handles, counted)]
    return gather(parts, len(fields))


def _normalised(concepts: pa.Array) -> pa.Array:
    """`normalise` of each. For ASCII that comes down to two kernels, with no Python object made."""
    simple = pc.ascii_trim(pc.ascii_lower(concepts), _ASCII_SPACE)
    if not (is_ascii := pc.string_is_ascii(concepts)).false_count:
        return simple
    other = pc.invert(is_ascii)
    distinct = concepts.filter(other).dictionary_encode()
    clean = pa.array(list(map(normalise, distinct.dictionary.to_numpy(False))), pa.string())
    return pc.replace_with_mask(simple, other, clean.take(distinct.indices))


def _one_line(texts: pa.Array, most: int) -> pa.Array:
    if texts.null_count == len(texts):
        return texts
    words = pc.utf8_split_whitespace(
        pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(texts), 0, most)
    )
    return _or_null(pc.utf8_rtrim_whitespace(pc.binary_join(words, " ")))


def _or_null(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _joined(*parts: pa.Array | str) -> pa.Array:
    """Null wherever one of the parts is."""
    return pc.binary_join_element_wise(*parts, "")
