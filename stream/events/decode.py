"""From the bytes of records to a batch. The service and the file commands both decode here."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from unicodedata import normalize

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from stream.events.batch import EVENTS, Batch, Control, Rejection
from stream.events.digests import SEPARATOR, digests
from stream.events.schema import (
    ITEM_PREFIX,
    MAX_RECORD_BYTES,
    MAX_SECONDS_AHEAD,
    ControlRecord,
    Event,
)

_validate_event = TypeAdapter(Event).validator.validate_json
_validate_control = TypeAdapter(ControlRecord).validator.validate_json

_FIELDS = pa.struct(
    {
        "user": pa.string(),
        "id": pa.string(),
        "time": pa.timestamp("us", "UTC"),
        "weight": pa.int64(),
        "concepts": pa.list_(pa.string()),
        "item": pa.string(),
    }
)

# Before 2001-09-09, a Unix time has as few digits as a date written without dashes.
_EARLIEST_PLAIN_TIME = 1e9


def decode(records: Sequence[bytes | None], arrived: float | npt.NDArray[np.float64]) -> Batch:
    """Sort records into events, controls, rejections and skips. Never raises on bad input.

    `arrived` is the Unix time at which the records were received, for all or for each.
    """
    events: list[Event] = []
    rows: list[int] = []
    controls: list[Control] = []
    rejections: list[Rejection] = []
    for row, record in enumerate(records):
        if not record or len(record) > MAX_RECORD_BYTES:
            reason = f"over {MAX_RECORD_BYTES:,} bytes" if record else "empty"
            rejections.append(Rejection(row, f"the record is {reason}"))
            continue
        try:
            events.append(_validate_event(record))
            rows.append(row)
        except ValidationError as error:
            other = _control_or_rejection(row, record, error)
            if isinstance(other, Control):
                controls.append(other)
            else:
                rejections.append(other)

    table = _columns(events, rows)
    row_of, time = table["row"].to_numpy(), table["time"].to_numpy()
    ahead = time - np.broadcast_to(arrived, len(records))[row_of]
    usable = np.ones(len(table), bool)
    for index in np.flatnonzero((time < _EARLIEST_PLAIN_TIME) | (ahead > MAX_SECONDS_AHEAD)):
        row = rows[index]
        if fault := _time_fault(records[row] or b"", time[index], ahead[index]):
            rejections.append(Rejection(row, fault))
            usable[index] = False
    bare = pc.list_value_length(table["concepts"]).to_numpy() == 0
    skipped = row_of[usable & bare].tolist()
    return Batch(len(records), table.filter(usable & ~bare), controls, sorted(rejections), skipped)


def normalise(concept: str) -> str:
    return normalize("NFKC", concept).casefold().strip()


def _columns(events: list[Event], rows: list[int]) -> pa.RecordBatch:
    fields = pa.RecordBatch.from_struct_array(pa.array(events, _FIELDS))
    user, identifier = fields["user"], pc.fill_null(fields["id"], "")
    both = pc.binary_join_element_wise(
        user.cast(pa.binary()), identifier.cast(pa.binary()), SEPARATOR
    )
    return pa.record_batch(
        [
            pa.array(rows, pa.int64()),
            user,
            np.where(pc.binary_length(identifier).to_numpy() > 0, digests(both), np.uint64(0)),
            fields["time"].cast(pa.int64()).to_numpy() / 1e6,
            pc.fill_null(fields["weight"], 1),
            _mentions(fields["concepts"], fields["item"]),
        ],
        EVENTS,
    )


def _mentions(concepts: pa.ListArray, items: pa.StringArray) -> pa.ListArray:
    """Each event's concepts, normalised and without the blank ones, and then its item."""
    distinct = concepts.flatten().dictionary_encode()
    written = distinct.dictionary.to_numpy(zero_copy_only=False)
    clean = pa.array(list(map(normalise, written)), pa.string()).take(distinct.indices)
    shared = np.flatnonzero(pc.fill_null(pc.binary_length(items), 0).to_numpy())
    names = pa.concat_arrays(
        [clean, pc.binary_join_element_wise(ITEM_PREFIX, items.take(shared), "")]
    )
    event = np.concatenate([pc.list_parent_indices(concepts).to_numpy(), shared])
    kept = np.flatnonzero(pc.binary_length(names).to_numpy())
    kept = kept[np.argsort(event[kept], kind="stable")]
    offsets = np.searchsorted(event[kept], np.arange(len(items) + 1))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), names.take(kept))


def _control_or_rejection(row: int, record: bytes, error: ValidationError) -> Control | Rejection:
    if not any(fault["loc"] == ("control",) for fault in error.errors(include_input=False)):
        return Rejection(row, _reason(error))
    try:
        fields: ControlRecord = _validate_control(record)
    except ValidationError as control_error:
        return Rejection(row, _reason(control_error))
    action, time = fields["control"], unix_time(fields["time"])
    user, item = fields.get("user"), fields.get("item") or None
    if action == "forget" and (user is None or item is not None):
        return Rejection(row, "forget takes a user and no item")
    if (user is None) == (item is None):
        return Rejection(row, f"{action} takes either a user or an item")
    if time < _EARLIEST_PLAIN_TIME and (fault := _time_fault(record, time, ahead=0)):
        return Rejection(row, fault)
    return Control(row, action, time, user, item)


def unix_time(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _time_fault(record: bytes, time: float, ahead: float) -> str | None:
    if ahead > MAX_SECONDS_AHEAD:
        return f"time: over {MAX_SECONDS_AHEAD // 60} minutes in the future"
    if time < 0:
        return "time: before 1970"
    written = from_json(record)["time"]
    if isinstance(written, str) and re.fullmatch(r"[\d.+]+", written):
        return f'time: "{written}" could be a date or a Unix time. Write it as 2025-01-31T09:30:00Z'
    return None


def _reason(error: ValidationError) -> str:
    """The first fault, without the offending value: reasons are logged, and values are private."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else part for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if fault["type"] == "missing":
        message = "missing"
    elif fault["type"].startswith("datetime"):
        message = "should be RFC 3339 (2025-01-31T09:30:00Z) or a Unix time in seconds or ms"
    return f"{place}: {message}" if place else message.replace("should", "the record should")
