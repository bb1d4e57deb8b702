"""The quick way for plain concept events: a column at a time, in Arrow.

It refuses nothing. A record that it does not take is read by itself, by `read_posts`, which would
give the same fields for those that it does take.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic_core import from_json

from stream.events.batch import FIELDS
from stream.events.lines import Lines, Positions
from stream.events.schema import MAX_RECORD_BYTES
from stream.events.times import EARLIEST_PLAIN_TIME, LAST_IN_SECONDS, Spelling, unix_time

# One odd record fails a whole parse, which is then tried again in pieces of these sizes.
_PIECES = (512, 32)
_SAMPLES = 32
_NAMES = ("user", "id", "item")
_TYPES = {name: FIELDS.field(name).type for name in FIELDS.names[2:]} | {"text": pa.string()}


def parse_lines(lines: Lines) -> Iterator[pa.RecordBatch]:
    """The FIELDS of the plain concept events among the records."""
    # In JSON, "}", a line feed and "{" can only be the end of one document and the start of the
    # next. So no braced record can swallow another, and counting the rows shows up one that is two.
    rows = np.flatnonzero(lines.braced() & (lines.ends - lines.starts <= MAX_RECORD_BYTES))
    return _parse(lines, rows, _PIECES) if len(rows) else iter(())


def plain_events(
    table: pa.RecordBatch, rows: Positions, times: Spelling, *, verbatim: bool
) -> pa.RecordBatch:
    """The FIELDS of those rows of a table, with the columns of our records, that need no more."""
    size = len(table)
    columns = {name: pa.nulls(size, kind) for name, kind in _TYPES.items()}
    columns |= {name: table[name] for name in table.schema.names if table[name].null_count < size}
    for name in _NAMES:
        if pa.types.is_integer(columns[name].type):
            columns[name] = columns[name].cast(pa.string())
    columns["time"] = pa.array(_unix_times(columns["time"], times))
    if any(column.type != _TYPES[name] for name, column in columns.items()):
        return pa.RecordBatch.from_pylist([], FIELDS)

    concepts = columns["concepts"]
    plain = pc.and_(columns["user"].is_valid(), columns["control"].is_null()).to_numpy(False)
    plain &= pc.or_(concepts.is_valid(), columns["text"].is_null()).to_numpy(False)
    plain &= ~np.isnan(columns["time"].to_numpy())
    if (names := concepts.flatten()).null_count:
        plain[pc.list_parent_indices(concepts).filter(names.is_null())] = False
    columns |= {"row": pa.array(rows, pa.int64()), "verbatim": pa.repeat(verbatim, size)}
    fields = pa.record_batch([columns[name] for name in FIELDS.names], FIELDS)
    return fields if plain.all() else fields.filter(plain)


def _parse(lines: Lines, rows: Positions, pieces: tuple[int, ...]) -> Iterator[pa.RecordBatch]:
    sampled = rows[:: max(len(rows) // _SAMPLES, _PIECES[0])]
    attempts = _options_for([lines[row] for row in sampled])
    for options in attempts:
        text = lines.text_of(rows)
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        try:
            table = pyarrow.json.read_json(pa.BufferReader(text), whole, options)
        except pa.ArrowException:
            continue
        if len(table) == len(rows):
            [parsed] = table.combine_chunks().to_batches()
            yield plain_events(parsed, rows, "strict", verbatim=True)
            return
    if attempts and pieces:
        for start in range(0, len(rows), pieces[0]):
            yield from _parse(lines, rows[start : start + pieces[0]], pieces[1:])


def _options_for(samples: list[bytes]) -> list[pyarrow.json.ParseOptions]:
    """The ways to parse records like these, quickest first; none for other formats."""
    seen: dict[str, object] = {}
    for sample in samples:
        with suppress(ValueError):
            seen |= {key: value for key, value in from_json(sample).items() if value is not None}
    if "time" not in seen:
        return []
    # A producer that writes one user or time as a number writes them all so.
    types = _TYPES | {name: pa.int64() for name in _NAMES if isinstance(seen.get(name), int)}
    types["time"] = pa.string() if isinstance(seen["time"], str) else pa.float64()
    options = [pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore")]
    if len(samples) > 1 and seen.keys() <= types.keys():
        # Filling the absent fields with nulls is a third of the work.
        present = pa.schema({name: types[name] for name in seen})
        options.insert(0, pyarrow.json.ParseOptions(present, unexpected_field_behavior="error"))
    return options


def _unix_times(written: pa.Array, spelling: Spelling) -> npt.NDArray[np.float64]:
    """`unix_time` of each, or NaN to leave one to it."""
    if pa.types.is_string(written.type):
        for moment in pa.timestamp("us", "UTC"), pa.timestamp("us"):
            # A cast that fails still makes an error for every value, so one value is tried first.
            with suppress(pa.ArrowInvalid):
                written[:1].cast(moment)
                return np.asarray(written.cast(moment).cast(pa.int64()).to_numpy(False) / 1e6)
        if pc.all(pc.ascii_is_decimal(written)).as_py():
            return _from_numbers(written)
        distinct = written.dictionary_encode()
        times = [_or_nan(text, spelling) for text in distinct.dictionary.to_numpy(False)]
        return np.asarray(pa.array(times, pa.float64()).take(distinct.indices).to_numpy(False))
    if pa.types.is_integer(written.type) or pa.types.is_floating(written.type):
        return _from_numbers(written)
    return np.full(len(written), np.nan)


def _from_numbers(written: pa.Array) -> npt.NDArray[np.float64]:
    numbers = written.cast(pa.float64(), safe=False).to_numpy(False)
    times = np.where(numbers <= LAST_IN_SECONDS, numbers, numbers / 1e3)
    return np.where((times >= EARLIEST_PLAIN_TIME) & (times < LAST_IN_SECONDS / 2), times, np.nan)


def _or_nan(written: str, spelling: Spelling) -> float:
    try:
        return unix_time(written, spelling)
    except ValueError:
        return np.nan
