"""JSON messages written from arrays, and digests that tell when one has changed.

Every piece of text that a message can hold is put in one table. A chunk of messages is then a
matrix of piece numbers, which a kernel spells out with no Python object for any entry.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import Digests, mix, padded_digests
from stream.model.arrays import Floats, Ints, Mask, bounds_of, renumbering
from stream.model.kernels import kernel, prefetch
from stream.model.threads import blocks
from stream.model.topk import MILLION
from stream.pipeline.vocabulary import WORD, Texts, as_texts, as_words, prefetch_text

CHUNK_MESSAGES = 2_000
CHUNK_ENTRIES = 40_000

# The first pieces of every table.
_HEAD, _MORE, _LAST, _END = range(4)

_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Slots(NamedTuple):
    """How a field is written: as one piece from each of some tables."""

    tables: list[pa.Array]
    choices: Iterator[Sequence[Ints]]  # for each chunk and table, rows x entries piece numbers


class Text(NamedTuple):
    """Texts given by their places, padded with -1. A null text leaves the field out.

    With a third dimension, `places` gives a list of texts for each entry.
    """

    texts: pa.Array
    places: Ints

    def slots(self, key: str, chunks: Sequence[Ints]) -> Slots:
        # Only the texts that these rows need, so that a few messages cost little among many.
        needed = np.zeros(len(self.texts) + 1, np.bool_)
        for rows in chunks:
            needed[self.places.take(rows, 0)] = True
        needed[-1] = True
        texts, numbers = _quoted(self.texts.filter(needed[:-1])), renumbering(needed)
        chosen = (numbers.take(self.places.take(rows, 0)) for rows in chunks)
        if self.places.ndim == 2:
            tables = [_padded(_joined(key, texts).fill_null(""), "")]
            return Slots(tables, ([one] for one in chosen))
        tables = []
        for place in range(length := self.places.shape[2]):
            start, end = "" if place else f"{key}[", "]" * (place == length - 1)
            tables.append(_padded(_joined(start or ",", texts, end), start + end))
        return Slots(tables, ([*np.moveaxis(one, 2, 0)] for one in chosen))

    def digests(self, chunks: Sequence[slice]) -> Iterator[Sequence[Digests]]:
        known, places = padded_digests(self.texts.fill_null("")), np.atleast_3d(self.places)
        return ([*np.moveaxis(known[places[rows]], 2, 0)] for rows in chunks)


class Score(NamedTuple):
    """Small numbers from zero up, written with six decimals."""

    values: Floats

    def slots(self, key: str, chunks: Sequence[Ints]) -> Slots:
        highest = int(max(self.values[rows].max() for rows in chunks) * 1000) + 1
        starts = pa.array([f"{key}{n // 1000}.{n % 1000:03}" for n in range(highest + 1)])
        ends = pa.array([f"{n:03}" for n in range(1000)])
        return Slots([starts, ends], map(self._halves, chunks))

    def digests(self, chunks: Sequence[slice]) -> Iterator[Sequence[Digests]]:
        return ([self._millionths(rows).astype(np.uint64)] for rows in chunks)

    def _halves(self, rows: Ints) -> tuple[Ints, Ints]:
        # Unlike `divmod`, this runs on vector instructions.
        thousandths = (millionths := self._millionths(rows)) // 1000
        return thousandths, millionths - 1000 * thousandths

    def _millionths(self, rows: Ints | slice) -> Ints:
        millionths: Ints = np.rint(self.values[rows] * MILLION).astype(np.int32)
        return millionths


class Count(NamedTuple):
    """Small whole numbers from zero up."""

    values: Ints

    def slots(self, key: str, chunks: Sequence[Ints]) -> Slots:
        highest = max(int(self.values[rows].max()) for rows in chunks)
        table = pa.array([f"{key}{n}" for n in range(highest + 1)])
        return Slots([table], ([self.values[rows]] for rows in chunks))

    def digests(self, chunks: Sequence[slice]) -> Iterator[Sequence[Digests]]:
        return ([self.values[rows].astype(np.uint64)] for rows in chunks)


type Field = Text | Score | Count


@dataclass(frozen=True)
class Messages:
    """For each user, `{"user": ..., **head, name: [entry, ...]}`.

    Each field's arrays are users x entries. The first field is in every entry.
    """

    users: pa.Array
    head: Mapping[str, object]
    name: str
    listed: Mask  # users x entries: which there are, none of them after a gap
    fields: Mapping[str, Field]

    def render(self, rows: Ints | None = None) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """Chunks of (UTF-8 user ids, compact JSON) for `rows`, by default for everyone."""
        rows = np.arange(len(self.users)) if rows is None else rows
        if not len(rows):
            return
        spans = self._chunks(len(rows))
        chunks, users = [rows[span] for span in spans], self.users.take(rows)
        fields = [
            field.slots(f'{"," if place else "{"}"{key}":', chunks)
            for place, (key, field) in enumerate(self.fields.items())
        ]
        tables = [
            pa.array([f',{_compact_json(self.head)[1:-1]},"{self.name}":[', "},", "}", "]}"]),
            _joined('{"user":', _quoted(users)),
            *(table for field in fields for table in field.tables),
        ]
        pieces = as_texts(pa.concat_arrays([table.cast(pa.large_binary()) for table in tables]))
        _, first_user, *starts, _ = bounds_of(np.array([len(table) for table in tables])).tolist()
        for span, *chosen in zip(spans, *(field.choices for field in fields), strict=True):
            slots = np.stack([slot for field in chosen for slot in field], dtype=np.int32)
            slots += np.array(starts, np.int32)[:, None, None]
            entries = np.count_nonzero(self.listed[rows[span]], axis=1)
            values = _spelt(pieces, first_user + span.start, entries, slots)
            yield _as_bytes(users[span].cast(pa.binary())), _as_bytes(values)

    def digests(self, *keys: str) -> Digests:
        """For each user, a digest of the entries: of their fields `keys`, by default of all."""
        result, spans = np.zeros(len(self.users), np.uint64), self._chunks(len(self.users))
        fields = [self.fields[key].digests(spans) for key in keys or self.fields]
        for span, *parts in zip(spans, *fields, strict=True):
            entries: Digests = np.arange(1, self.listed.shape[1] + 1, dtype=np.uint64)
            for part in (part for field in parts for part in field):
                entries = mix(entries, part)
            result[span] = mix(entries, entries).sum(axis=1, where=self.listed[span])
        return result

    def _chunks(self, rows: int) -> list[slice]:
        return blocks(rows, min(CHUNK_MESSAGES, CHUNK_ENTRIES // self.listed.shape[1] + 1))


def _spelt(pieces: Texts, first_user: int, entries: Ints, slots: Ints) -> pa.Array:
    """A message for each row of `slots`, which is tables x rows x entries piece numbers."""
    numbers = np.empty(entries.sum() * (len(slots) + 1) + 3 * len(entries), np.int32)
    bounds = np.zeros(len(entries) + 1, np.int64)
    _line_up(pieces, first_user, entries, slots, numbers, bounds)
    text = np.empty(bounds[-1] + 2 * WORD, np.uint8)
    _copy(pieces, numbers, as_words(text))
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(entries), buffers)


@kernel
def _line_up(
    pieces: Texts, first_user: int, entries: Ints, slots: Ints, numbers: Ints, bounds: Ints
) -> None:
    """Write the numbers of the messages' pieces in turn, and where each message's bytes end."""
    at = 0
    for row in range(len(entries)):
        first, size = at, 0
        numbers[at], numbers[at + 1] = first_user + row, _HEAD
        at += 2
        for entry in range(entries[row]):
            for table in range(len(slots)):
                numbers[np.uint64(at + table)] = slots[table, row, entry]
            numbers[at + len(slots)] = _MORE if entry + 1 < entries[row] else _LAST
            at += len(slots) + 1
        numbers[at] = _END
        at += 1
        for number in numbers[first:at]:
            size += pieces.bounds[np.uint32(number + 1)] - pieces.bounds[np.uint32(number)]
        bounds[row + 1] = bounds[row] + size


@kernel
def _copy(pieces: Texts, numbers: Ints, words: Ints) -> None:
    """A word at a time. What is written past a piece's end, the next piece writes over."""
    to, step, last = np.uint64(0), np.uint64(WORD), len(numbers) - 1
    for at in range(len(numbers)):
        prefetch(pieces.bounds, numbers[np.uint64(min(at + 96, last))])
        prefetch_text(pieces, numbers[np.uint64(min(at + 48, last))])
        low = np.uint64(pieces.bounds[np.uint32(numbers[at])])
        size, byte = np.uint64(pieces.bounds[np.uint32(numbers[at] + 1)]) - low, step
        words[to] = pieces.words[low]
        while byte < size:
            words[to + byte] = pieces.words[low + byte]
            byte += step
        to += size


def _as_bytes(texts: pa.Array) -> list[bytes]:
    return list(texts.to_numpy(zero_copy_only=False))


def _quoted(texts: pa.Array) -> pa.Array:
    """Texts as JSON strings, with no limit on their total size. A null stays null."""
    texts = texts.cast(pa.large_string())
    special = pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').fill_null(False)
    if escaped := [_compact_json(text)[1:-1] for text in texts.filter(special).to_pylist()]:
        texts = pc.replace_with_mask(texts, special, pa.array(escaped, texts.type))
    return _joined('"', texts, '"')


def _joined(*parts: pa.Array | str) -> pa.Array:
    """The parts of each row end to end, or null if one of them is."""
    large = [(pa.scalar(p) if isinstance(p, str) else p).cast(pa.large_string()) for p in parts]
    return pc.binary_join_element_wise(*large, pa.scalar("", pa.large_string()))


def _padded(pieces: pa.Array, padding: str) -> pa.Array:
    return pa.concat_arrays([pieces, pa.array([padding], pieces.type)])
