"""From the bytes of records to a batch. The service and the file commands both decode here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from stream.events.batch import FIELDS, Batch, Control, Rejection, filled, lengths
from stream.events.bulk import parse_lines
from stream.events.columns import events_of
from stream.events.limits import breaches
from stream.events.lines import Lines
from stream.events.outcomes import Instruction, Post, Refusal, control_of, event_of
from stream.events.reader import OWN_TOPIC, Reader

Times = npt.NDArray[np.float64]


def decode(
    records: Sequence[bytes | None],
    arrived: float | Times,
    reader: Reader = OWN_TOPIC,
    stamps: Times | None = None,
) -> Batch:
    """Sort records into events, controls, rejections and skips. Never raises on bad input.

    `arrived` is the Unix time at which the records were received, for all or for each. `stamps`
    are their Kafka timestamps, which serve for mapped records that have no time.
    """
    if not records:
        return Batch()
    if reader.mapping:
        return decode_rest(records, [], arrived, reader, stamps)
    lines = records if isinstance(records, Lines) else Lines.of(records)
    return decode_rest(records, parse_lines(lines), arrived, reader, stamps)


def decode_rest(
    records: Sequence[bytes | None],
    parsed: Iterable[pa.RecordBatch],
    arrived: float | Times,
    reader: Reader,
    stamps: Times | None = None,
    refused: Mapping[int, str] | None = None,
) -> Batch:
    """`decode`, where some rows are already `parsed` into FIELDS and some are `refused`."""
    arrivals, reasons = np.broadcast_to(arrived, len(records)), dict(refused or {})
    parts = [
        part.filter(~np.isin(part["row"], list(reasons))) if reasons else part for part in parsed
    ]

    # 1. Read the other records one by one.
    unread = np.ones(len(records), bool)
    for rows in (list(reasons), *(part["row"].to_numpy() for part in parts)):
        unread[rows] = False
    found, skipped, refusals = _read_each(records, np.flatnonzero(unread), arrivals, reader, stamps)
    reasons |= {row: refusal.reason for row, refusal in refusals.items()}
    if found or not parts:
        parts.append(pa.RecordBatch.from_struct_array(pa.array(found, pa.struct(FIELDS))))
    fields = parts[0] if len(parts) == 1 else pa.concat_batches(parts).sort_by("row")

    # 2. Hold all of them to the limits.
    rows, sound = fields["row"].to_numpy(), np.ones(len(fields), bool)
    for past, reason in breaches(fields, arrivals[rows]):
        if past.any():
            sound &= ~past
            reasons = dict.fromkeys(rows[past].tolist(), reason) | reasons
    fields = _where(fields, sound)

    # 3. Tell the controls from the events, and the events from those that mention nothing.
    is_event = ~filled(fields["control"])
    events = events_of(_where(fields, is_event))
    bare = lengths(events["concepts"]) == 0
    useful = ~is_event
    useful[is_event] = ~bare
    return Batch(
        len(records),
        _where(events, ~bare),
        [] if is_event.all() else _controls(fields.filter(~is_event)),
        [Rejection(*rejection) for rejection in sorted(reasons.items())],
        sorted(skipped + events["row"].to_numpy()[bare].tolist()),
        _where(fields, useful),
        {row: date for row, refusal in refusals.items() if (date := refusal.undecided_date)},
    )


def _read_each(
    records: Sequence[bytes | None],
    rows: npt.NDArray[np.intp],
    arrivals: Times,
    reader: Reader,
    stamps: Times | None,
) -> tuple[list[dict[str, Any]], list[int], dict[int, Refusal]]:
    found: list[dict[str, Any]] = []
    skipped: list[int] = []
    refusals: dict[int, Refusal] = {}
    if not len(rows):
        return found, skipped, refusals
    # Plain concept events do not need the formats, which take a tenth of a second to load.
    from stream.events.posts import read_posts

    for row, arrived in zip(rows.tolist(), arrivals[rows].tolist(), strict=True):
        stamp = None if stamps is None else float(stamps[row])
        for outcome in read_posts(records[row], arrived, reader, stamp):
            if isinstance(outcome, Post):
                found.append(event_of(outcome) | {"row": row})
            elif isinstance(outcome, Instruction):
                found.append(control_of(outcome) | {"row": row})
            elif isinstance(outcome, Refusal):
                refusals.setdefault(row, outcome)
            else:
                skipped.append(row)
    return found, skipped, refusals


def _controls(fields: pa.RecordBatch) -> list[Control]:
    columns = fields.select(["row", "control", "time", "user", "item"])
    return [Control(*control.values()) for control in columns.to_pylist()]


def _where(table: pa.RecordBatch, kept: npt.NDArray[np.bool_]) -> pa.RecordBatch:
    return table if kept.all() else table.filter(kept)
