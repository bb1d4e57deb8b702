"""Applying a mapping to many records, a column at a time.

It refuses nothing. A record that it does not take is read by itself, by `FieldMapping.apply`,
which would give the same fields for those that it does take.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, compress, repeat
from operator import contains
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import FIELDS, filled, first_bytes, lengths
from stream.events.columnar import unix_times
from stream.events.limits import MAX_RECORD_BYTES
from stream.events.lines import Lines, Positions
from stream.events.mapping import FieldMapping
from stream.events.normalise import gather
from stream.events.options import ReadOptions
from stream.events.paths import Record, column_at, holds_of_each, plain_paths
from stream.events.records import parse_records
from stream.events.values import LIST_STARTS, PLACEHOLDERS, as_json

type Mask = npt.NDArray[np.bool_]
type Floats = npt.NDArray[np.float64]

# What `str.strip` removes. The last of them is U+3000.
_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Each column is a pass over the records' objects, which should stay in the processor's cache.
_AT_ONCE = 3000


class Mapped(NamedTuple):
    fields: pa.RecordBatch  # the FIELDS of the records that need no more
    skipped: list[int]


def map_records(
    records: Sequence[bytes | None],
    options: ReadOptions,
    stamps: Floats | None,
    parsed: list[Record] | None = None,
) -> Iterator[Mapped]:
    mapping = options.mapping
    assert mapping
    paths = (*plain_paths(mapping.written_paths, mapping.skip), *mapping.written_paths, "control")
    for start in range(0, len(records), _AT_ONCE):
        rows = np.arange(start, min(start + _AT_ONCE, len(records)))
        if parsed:
            yield _mapped(parsed[start : start + _AT_ONCE], rows, options, stamps)
            continue
        if isinstance(records, Lines):
            values = records.take(rows)
        else:
            values = [record or b"" for record in records[start : start + _AT_ONCE]]
        found = parse_records(values, paths, options.registry)
        sound = np.fromiter(map(len, values), np.intp, len(values)) <= MAX_RECORD_BYTES
        if NoneType in map(type, found):
            sound &= [record is not None for record in found]
        yield _mapped(_where(found, sound), rows[sound], options, stamps)


def _mapped(
    records: list[Record], rows: Positions, options: ReadOptions, stamps: Floats | None
) -> Mapped:
    mapping, found = options.mapping, _Columns(records, rows)
    assert mapping
    if options.controls:
        found.left |= np.fromiter(map(contains, records, repeat("control")), bool, len(records))

    weights = np.ones(len(found.rows))
    if mapping.event_type:
        types = found.texts(mapping.event_type, (int,)).dictionary_encode(null_encoding="encode")
        listed = [mapping.weight_of_type(name) for name in types.dictionary.to_pylist()]
        weights = np.array(listed, float)[types.indices.to_numpy()]
    if mapping.skip:
        weights[found.meeting(mapping.skip)] = np.nan
    skipped = np.isnan(weights) & ~found.left
    kept = ~skipped & ~found.left
    counted = _Columns(_where(found.records, kept), found.rows[kept])
    fields = _fields(counted, mapping, options, weights[kept], stamps)
    return Mapped(fields, found.rows[skipped].tolist())


def _fields(
    found: _Columns,
    mapping: FieldMapping,
    options: ReadOptions,
    weights: Floats,
    stamps: Floats | None,
) -> pa.RecordBatch:
    columns = {name: found.texts(getattr(mapping, name), (int,)) for name in ("user", "id", "item")}
    columns |= {name: found.texts(getattr(mapping, name)) for name in ("title", "handle")}
    if mapping.weight:
        amounts = pc.fill_null(found.texts(mapping.weight, (int,)), "1")
        whole = pc.and_(pc.ascii_is_decimal(amounts), lengths(amounts) < 10)
        found.left |= ~whole.to_numpy(False)
        weights = weights * pc.if_else(whole, amounts, "1").cast(pa.float64()).to_numpy()

    written = found.times(mapping.time)
    times = unix_times(written, options.times)
    if stamps is not None and written.null_count:
        times = np.where(filled(written), times, unix_times(pa.array(stamps[found.rows]), "strict"))
    concepts = [
        found.concepts(kind, path, mapping.separator)
        for kind, paths in mapping.concepts.items()
        for path in paths
    ]
    none = pa.array([], pa.string()), np.zeros(0, np.intp)
    columns |= {
        "row": found.rows,
        "verbatim": np.zeros(len(times), bool),
        "control": pa.nulls(len(times), pa.string()),
        "time": times,
        "weight": pa.array(weights, mask=weights == 1),
        "concepts": gather(concepts or [none], len(times)),
    }
    plain = filled(columns["user"]) & (times >= 0) & ~_bracketed(columns["item"])
    plain &= ~filled(found.texts(mapping.text))
    if mapping.item_separator:
        several = pc.match_substring(columns["item"], mapping.item_separator)
        plain &= ~pc.fill_null(several, False).to_numpy(False)
    plain &= ~found.left
    fields = pa.record_batch([columns[name] for name in FIELDS.names], FIELDS)
    return fields if plain.all() else fields.filter(plain)


class _Columns:
    """Records, read by column. One with a value that needs more care is marked as `left`."""

    def __init__(self, records: list[Record], rows: Positions) -> None:
        self.records, self.rows = records, rows
        self.left = np.zeros(len(rows), bool)

    def meeting(self, conditions: Sequence[str]) -> Mask:
        met = np.zeros(len(self.rows), bool)
        for condition in conditions:
            answers = np.array(holds_of_each(self.records, condition), float)
            self.left |= np.isnan(answers)
            met |= answers == 1
        return met

    def texts(self, paths: Sequence[str], others: tuple[type, ...] = ()) -> pa.Array:
        """Each record's one text, or value of the `others`, at the first path that has any."""
        each = np.arange(len(self.rows))
        columns = [self._as_texts(self._values(path), each, others) for path in paths]
        if len(columns) > 1:
            return pc.coalesce(*map(_without_placeholders, columns[:-1]), columns[-1])
        return columns[0] if columns else pa.nulls(len(each), pa.string())

    def times(self, paths: Sequence[str]) -> pa.Array:
        if len(paths) == 1:
            values = self._values(paths[0])
            if set(map(type, values)) <= {int, float, NoneType}:
                try:
                    return pa.array(values)
                except OverflowError, pa.ArrowInvalid:
                    pass
            return self._as_texts(values, np.arange(len(values)), (int,))
        return self.texts(paths, (int,))

    def concepts(self, kind: str, path: str, separator: str | None) -> tuple[pa.Array, Positions]:
        """The concepts at a path, and the place of each one's record."""
        values, owners = self._values(path), np.arange(len(self.rows))
        if list in (types := set(map(type, values))):
            lists = values if len(types) == 1 else [v if type(v) is list else [v] for v in values]
            owners = np.repeat(owners, np.fromiter(map(len, lists), np.intp, len(lists)))
            values = list(chain.from_iterable(lists))
        names = self._as_texts(values, owners, (int,))
        self.left[owners[_bracketed(names)]] = True
        if separator:
            parts = pc.split_pattern(names, separator)
            names, owners = parts.flatten(), owners[pc.list_parent_indices(parts).to_numpy()]
        names = _or_null(pc.utf8_trim(names, _SPACE))
        return pc.binary_join_element_wise(f"{kind}:", names, ""), owners

    def _values(self, path: str) -> list[Any]:
        try:
            return column_at(self.records, path)
        except ValueError, RecursionError:
            self.left[:] = True
            return [None] * len(self.rows)

    def _as_texts(self, values: list[Any], owners: Positions, others: tuple[type, ...]) -> pa.Array:
        with suppress(TypeError):
            # The quickest way to find that there is nothing but text. Arrow would take bytes too.
            if "".join(filter(None, values)):
                return _or_null(pa.array(values, pa.string()))
        if not (types := set(map(type, values)) - {NoneType}):
            return pa.nulls(len(values), pa.string())
        if types == {int} and int in others:
            values = [None if value is None else str(value) for value in values]
        elif types - {str}:
            values = [as_json(_only(value)) for value in values]
            usable = (str, NoneType, *others)
            self.left[owners[[type(value) not in usable for value in values]]] = True
            values = [None if value is None else str(value) for value in values]
        return _or_null(pa.array(values, pa.string()))


def _only(value: Any) -> Any:
    return next(iter(value), None) if type(value) is list and len(value) < 2 else value


def _or_null(texts: pa.Array) -> pa.Array:
    empty = lengths(texts) == 0
    return pc.if_else(empty, None, texts) if empty.sum() > texts.null_count else texts


def _without_placeholders(texts: pa.Array) -> pa.Array:
    found = pc.is_in(texts, pa.array(PLACEHOLDERS))
    return pc.if_else(found, None, texts) if found.true_count else texts


def _bracketed(texts: pa.Array) -> Mask:
    """Which of them may spell a list."""
    maybe = np.isin(first_bytes(texts), [ord(start[0]) for start in LIST_STARTS])
    if maybe.any():
        starts = [pc.starts_with(texts, start) for start in LIST_STARTS]
        maybe &= pc.fill_null(reduce(pc.or_, starts), False).to_numpy(False)
    return maybe


def _where(records: list[Any], kept: Mask) -> list[Any]:
    return records if kept.all() else list(compress(records, kept.tolist()))
