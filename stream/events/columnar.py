"""Decoding plain concept events a column at a time, with Arrow.

It refuses nothing. A record that it does not take is read by itself, by `read_posts`, which would
give the same fields for those that it does take.
"""

from contextlib import suppress
from typing import Any, TypedDict

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic import ConfigDict, StrictFloat, StrictStr, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json

from stream.events.batch import FIELDS, RECORD_TYPES, filled, lengths
from stream.events.limits import MAX_RECORD_BYTES
from stream.events.lines import Lines, Positions
from stream.events.normalise import gather
from stream.events.platforms.fields import Name
from stream.events.schema import EVENT, ValueType, annotations
from stream.events.times import EARLIEST_PLAIN_TIME, LAST_IN_SECONDS, TICKS, Spelling, unix_time

_WORTH_ARROW = 500  # records: its parser takes a millisecond to set up
_SAMPLES = 32
_NAMES = [name for name, field in EVENT.items() if field.type == "name"]
_AS_WRITTEN = RECORD_TYPES | {"time": pa.string()}

_PLAIN: dict[ValueType, Any] = {
    "name": Name,
    "time": str,
    "texts": list[StrictStr],
    "number": StrictFloat,
    "text": StrictStr,
}
_Typed = TypedDict("_Typed", annotations(_PLAIN) | {"control": None}, total=False)  # type: ignore[misc]
_validate = TypeAdapter(
    with_config(ConfigDict(coerce_numbers_to_str=True))(_Typed)
).validator.validate_json


def parse_lines(lines: Lines) -> list[pa.RecordBatch]:
    """The FIELDS of the plain concept events among the records, if there seem to be any."""
    # In JSON, "}", a line feed and "{" can only be the end of one document and the start of the
    # next. So no braced record can swallow another, and counting the rows shows up one that is two.
    rows = np.flatnonzero(lines.braced() & (lines.ends - lines.starts <= MAX_RECORD_BYTES))
    if "time" not in (seen := _samples(lines, rows)):
        return []
    table = _parse_at_once(lines, rows, seen) if len(rows) >= _WORTH_ARROW else None
    if table is None:
        table = _parse_in_turn(lines, rows)
    return [plain_events(table, rows, "strict", verbatim=True)]


def plain_events(
    table: pa.RecordBatch, rows: Positions, times: Spelling, *, verbatim: bool
) -> pa.RecordBatch:
    """The FIELDS of those rows of a table, with the columns of our records, that need no more."""
    size = len(table)
    columns = {name: pa.nulls(size, kind) for name, kind in RECORD_TYPES.items()}
    given = zip(table.schema.names, table.columns, strict=True)
    columns |= {name: column for name, column in given if column.null_count < size}
    for name in _NAMES:
        if pa.types.is_integer(columns[name].type):
            columns[name] = columns[name].cast(pa.string())
    columns["time"] = pa.array(unix_times(columns["time"], times))
    if any(column.type != RECORD_TYPES[name] for name, column in columns.items()):
        return pa.RecordBatch.from_pylist([], FIELDS)

    concepts = columns["concepts"]
    plain = filled(columns["user"]) & ~filled(columns["control"])
    single = lengths(columns["concept"]) > 0
    plain &= filled(concepts) | single | ~filled(columns["text"])
    plain &= (columns["time"].to_numpy() >= 0) & ~np.isinf(columns["weight"].to_numpy(False))
    if (names := concepts.flatten()).null_count:
        plain[pc.list_parent_indices(concepts).filter(names.is_null())] = False
    if single.any():
        parts = (names, pc.list_parent_indices(concepts)), (columns["concept"], np.arange(size))
        columns["concepts"] = gather(parts, size)
    columns |= {"row": pa.array(rows, pa.int64()), "verbatim": pa.array(np.full(size, verbatim))}
    fields = pa.record_batch([columns[name] for name in FIELDS.names], FIELDS)
    return fields if plain.all() else fields.filter(plain)


def _samples(lines: Lines, rows: Positions) -> dict[str, object]:
    """A value of each field that some of the records have."""
    seen: dict[str, object] = {}
    for row in rows[:: max(len(rows) // _SAMPLES, _SAMPLES)]:
        with suppress(ValueError):
            seen |= {
                key: value for key, value in from_json(lines[row]).items() if value is not None
            }
    return seen


def _parse_at_once(lines: Lines, rows: Positions, seen: dict[str, object]) -> pa.RecordBatch | None:
    """None if any record is broken, or has a field of another type than the samples."""
    types = RECORD_TYPES | {name: pa.int64() for name in _NAMES if isinstance(seen.get(name), int)}
    types["time"] = pa.string() if isinstance(seen["time"], str) else pa.float64()
    attempts = [(types, "ignore")]
    if seen.keys() <= types.keys():
        # Filling the absent fields with nulls is a third of the work.
        attempts.insert(0, ({name: types[name] for name in seen}, "error"))
    text = lines.text_of(rows)
    for fields, others in attempts:
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                pyarrow.json.ParseOptions(pa.schema(fields), unexpected_field_behavior=others),
            )
        except pa.ArrowException as error:
            if "unexpected field" in str(error):
                continue
            break
        return table.combine_chunks().to_batches()[0] if len(table) == len(rows) else None
    return None


def _parse_in_turn(lines: Lines, rows: Positions) -> pa.RecordBatch:
    """A record that is broken, or has a field of the wrong type, gives a row of nulls."""
    events = []
    for record in lines.take(rows):
        try:
            events.append(_validate(record))
        except ValidationError:
            events.append({})
    # Arrow would look for every field in every record, which costs as much as parsing them.
    columns = pa.struct([(name, _AS_WRITTEN[name]) for name in {"user"}.union(*events)])
    return pa.RecordBatch.from_struct_array(pa.array(events, columns))


def unix_times(written: pa.Array, spelling: Spelling) -> npt.NDArray[np.float64]:
    """`unix_time` of each, or NaN to leave one to it."""
    if pa.types.is_string(written.type):
        for moment in pa.timestamp("us", "UTC"), pa.timestamp("us"):
            # A cast that fails still makes an error for every value, so one value is tried first.
            with suppress(pa.ArrowInvalid):
                written[:1].cast(moment)
                return np.asarray(written.cast(moment).view(pa.int64()).to_numpy(False) / 1e6)
        if pc.all(pc.ascii_is_decimal(written)).as_py():
            return _from_numbers(written, spelling)
        distinct = written.dictionary_encode()
        times = [_or_nan(text, spelling) for text in distinct.dictionary.to_numpy(False)]
        return np.asarray(pa.array(times, pa.float64()).take(distinct.indices).to_numpy(False))
    if pa.types.is_integer(written.type) or pa.types.is_floating(written.type):
        return _from_numbers(written, spelling)
    return np.full(len(written), np.nan)


def _from_numbers(written: pa.Array, spelling: Spelling) -> npt.NDArray[np.float64]:
    numbers = written.cast(pa.float64(), safe=False).to_numpy(False)
    times = np.where(numbers <= LAST_IN_SECONDS, numbers, numbers / 1e3)
    if spelling != "strict" and (finer := numbers >= 1e15).any():
        times[finer] = numbers[finer] / np.where(numbers[finer] < 1e17, 1e6, 1e9)
        times[(TICKS[0] < numbers) & (numbers < TICKS[1])] = np.nan
    # No time past these bounds is taken, and so none whose unit could be in doubt.
    return np.where((times >= EARLIEST_PLAIN_TIME) & (times < LAST_IN_SECONDS / 4), times, np.nan)


def _or_nan(written: str, spelling: Spelling) -> float:
    try:
        return unix_time(written, spelling)
    except ValueError:
        return np.nan
