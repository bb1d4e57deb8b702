"""From the bytes of records to a batch. The service and the file commands both decode here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import FIELDS, Batch, DecodedControl, Rejection, filled, lengths, weights
from stream.events.columnar import parse_lines
from stream.events.limits import (
    MAX_CONCEPTS,
    MAX_ITEM_LENGTH,
    MAX_NAME_LENGTH,
    MAX_SECONDS_AHEAD,
    MAX_WEIGHT,
)
from stream.events.lines import Lines
from stream.events.links import canonical_items
from stream.events.normalise import events_of, longer_once_normalised
from stream.events.options import OWN_TOPIC, ReadOptions
from stream.events.platforms.post import Instruction, Post, Refusal, control_of, event_of

Times = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

_YEAR_9999 = 253_370_764_800
# A record may hold a thousand events, and each takes several times less room in a column.
_EVENTS_AS_OBJECTS = 20_000


def decode(
    records: Sequence[bytes | None],
    arrived: float | Times,
    options: ReadOptions = OWN_TOPIC,
    stamps: Times | None = None,
) -> Batch:
    """Sort records into events, controls, rejections and skips. Never raises on bad input.

    `arrived` is the Unix time at which the records were received, for all or for each. `stamps`
    are their Kafka timestamps, which serve for mapped records that have no time.
    """
    if not records:
        return Batch()
    if options.mapping:
        return decode_mapped(records, arrived, options, stamps)
    lines = records if isinstance(records, Lines) else Lines.of(records)
    return decode_rest(records, parse_lines(lines), arrived, options, stamps)


def decode_mapped(
    records: Sequence[bytes | None],
    arrived: float | Times,
    options: ReadOptions,
    stamps: Times | None,
    parsed: list[dict[str, Any]] | None = None,
    refused: Mapping[int, str] = {},
) -> Batch:
    """`decode` through a mapping. A table's rows may be `parsed` already, and some `refused`."""
    # Our own events do not need the parser that this loads.
    from stream.events.mapped_columns import map_records

    parts = list(map_records(records, options, stamps, parsed))
    skipped = [row for part in parts for row in part.skipped if row not in refused]
    fields = [part.fields for part in parts]
    return decode_rest(records, fields, arrived, options, stamps, refused, skipped)


def decode_rest(
    records: Sequence[bytes | None],
    parsed: Iterable[pa.RecordBatch],
    arrived: float | Times,
    options: ReadOptions,
    stamps: Times | None = None,
    refused: Mapping[int, str] | None = None,
    skipped: Sequence[int] = (),
) -> Batch:
    """`decode`, where some rows are already `parsed` into FIELDS, `refused` or `skipped`."""
    arrivals, reasons = np.broadcast_to(arrived, len(records)), dict(refused or {})
    parts = [
        part.filter(~np.isin(part["row"], list(reasons))) if reasons else part for part in parsed
    ]

    # 1. Read the other records one by one.
    unread = np.ones(len(records), bool)
    for rows in (list(reasons), list(skipped), *(part["row"].to_numpy() for part in parts)):
        unread[rows] = False
    found, passed, refusals = _read_each(records, np.flatnonzero(unread), arrivals, options, stamps)
    reasons |= {row: refusal.reason for row, refusal in refusals.items()}
    parts += found or ([] if parts else [_as_fields([])])
    fields = parts[0] if len(parts) == 1 else pa.concat_batches(parts)
    if (np.diff(fields["row"].to_numpy()) < 0).any():
        fields = fields.sort_by("row")
    del parts, found
    items = canonical_items(fields["item"])
    fields = fields.set_column(FIELDS.get_field_index("item"), "item", items)

    # 2. Hold all of them to the limits.
    rows, sound = fields["row"].to_numpy(), np.ones(len(fields), bool)
    for past, reason in breaches(fields, arrivals[rows]):
        if past.any():
            sound &= ~past
            reasons = dict.fromkeys(rows[past].tolist(), reason) | reasons
    if options.mapping and reasons:
        # A record's items count together or not at all, or sending it again would count some twice.
        sound &= ~np.isin(rows, list(reasons))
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
        sorted([*skipped, *passed, *events["row"].to_numpy()[bare].tolist()]),
        _where(fields, useful),
        {row: date for row, refusal in refusals.items() if (date := refusal.undecided_date)},
    )


def _read_each(
    records: Sequence[bytes | None],
    rows: npt.NDArray[np.intp],
    arrivals: Times,
    options: ReadOptions,
    stamps: Times | None,
) -> tuple[list[pa.RecordBatch], list[int], dict[int, Refusal]]:
    parts: list[pa.RecordBatch] = []
    found: list[dict[str, Any]] = []
    skipped: list[int] = []
    refusals: dict[int, Refusal] = {}
    if not len(rows):
        return parts, skipped, refusals
    # Plain concept events do not need the formats, which take a tenth of a second to load.
    from stream.events.platforms.dispatch import read_posts

    for row, arrived in zip(rows.tolist(), arrivals[rows].tolist(), strict=True):
        stamp = None if stamps is None else float(stamps[row])
        for outcome in read_posts(records[row], arrived, options, stamp):
            if isinstance(outcome, Post):
                found.append(event_of(outcome) | {"row": row})
            elif isinstance(outcome, Instruction):
                found.append(control_of(outcome) | {"row": row})
            elif isinstance(outcome, Refusal):
                refusals.setdefault(row, outcome)
            else:
                skipped.append(row)
        if len(found) >= _EVENTS_AS_OBJECTS:
            parts.append(_as_fields(found))
            found = []
    return [*parts, _as_fields(found)] if found else parts, skipped, refusals


def _as_fields(events: list[dict[str, Any]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(pa.array(events, pa.struct(FIELDS)))


def _controls(fields: pa.RecordBatch) -> list[DecodedControl]:
    columns = fields.select(["row", "control", "time", "user", "item"])
    return [DecodedControl(*control.values()) for control in columns.to_pylist()]


def _where(table: pa.RecordBatch, kept: npt.NDArray[np.bool_]) -> pa.RecordBatch:
    return table if kept.all() else table.filter(kept)


def breaches(
    fields: pa.RecordBatch, arrived: npt.NDArray[np.float64]
) -> Iterator[tuple[Mask, str]]:
    """For each limit, the rows of `fields` that are past it, and the reason to give."""
    yield filled(fields["user"]) & (lengths(fields["user"]) == 0), "user: empty"
    for name, most in ("user", MAX_NAME_LENGTH), ("id", MAX_NAME_LENGTH), ("item", MAX_ITEM_LENGTH):
        yield _longer(fields[name], most), f"{name}: over {most:,} characters"

    time, is_event = fields["time"].to_numpy(), ~filled(fields["control"])
    yield time < 0, "time: before 1970"
    # A control never moves the clock, so it may be dated ahead.
    ahead = (is_event & (time > arrived + MAX_SECONDS_AHEAD)) | (time >= _YEAR_9999)
    yield ahead, f"time: over {MAX_SECONDS_AHEAD // 60} minutes in the future"

    weight = weights(fields)
    whole = (weight >= 0) & (weight <= MAX_WEIGHT) & (weight == np.floor(weight))
    yield ~whole, f"weight: should be a whole number from 0 to {MAX_WEIGHT:,}"

    concepts = fields["concepts"]
    yield lengths(concepts) > MAX_CONCEPTS, f"concepts: over {MAX_CONCEPTS:,} of them"
    long = _longer(names := concepts.flatten(), MAX_NAME_LENGTH)
    if (long := long | longer_once_normalised(names, ~long)).any():
        owners = np.zeros(len(fields), bool)
        owners[pc.list_parent_indices(concepts).to_numpy()[long]] = True
        yield owners, f"concepts: one is over {MAX_NAME_LENGTH} characters, as written or in NFKC"


def _longer(texts: pa.Array, most: int) -> Mask:
    # Counting bytes is free, and no text has more characters than bytes.
    if lengths(texts).max(initial=0) <= most:
        return np.zeros(len(texts), bool)
    longer: Mask = pc.fill_null(pc.utf8_length(texts), 0).to_numpy() > most
    return longer
