"""What decoding gives: events as columns, controls, and the records that gave neither."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from stream.events.schema import EVENT, Action, ValueType

_ARROW_TYPES: dict[ValueType, pa.DataType] = {
    "name": pa.string(),
    "time": pa.float64(),
    "texts": pa.list_(pa.string()),
    "number": pa.float64(),
    "text": pa.string(),
}
RECORD_TYPES = {"control": pa.string()} | {
    name: _ARROW_TYPES[field.type] for name, field in EVENT.items()
}

# Events and controls as their records have them: of the right types, but not yet checked.
FIELDS = pa.schema(
    [
        ("row", pa.int64()),
        ("verbatim", pa.bool_()),  # whether the record can go to the events topic as it is
        # A text and a single concept are among the concepts by now.
        *(field for field in RECORD_TYPES.items() if field[0] not in ("text", "concept")),
    ]
)

EVENTS = pa.schema(
    [
        ("row", pa.int64()),  # the record's place in the batch
        ("user", pa.string()),
        ("id", pa.uint64()),  # a digest of the user and the id, or 0 for no id
        ("time", pa.float64()),  # Unix seconds
        ("weight", pa.int64()),
        # Normalised and never empty. The item, its title and the user's handle are among them.
        ("concepts", pa.list_(pa.string())),
    ]
)


def filled(column: pa.Array) -> npt.NDArray[np.bool_]:
    """Which values are not null. Most columns have all or none, and need no kernel."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return np.asarray(column.is_valid().to_numpy(False))


def lengths(column: pa.Array) -> npt.NDArray[np.int32]:
    """The bytes of each text or the elements of each list, and 0 for null.

    It reads the offsets, since on a few records a kernel's start-up is most of its time.
    """
    if not len(column):
        return np.zeros(0, np.int32)
    offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
    sizes = offsets[1:] - offsets[:-1]
    return sizes * filled(column) if column.null_count else sizes


def first_bytes(texts: pa.Array) -> npt.NDArray[np.uint8]:
    """The first byte of each text, and 0 where it is empty or null."""
    first = np.zeros(len(texts), np.uint8)
    if (some := lengths(texts) > 0).any():
        _, offsets, data = texts.buffers()
        starts = np.frombuffer(offsets, np.int32, len(texts), 4 * texts.offset)
        first[some] = np.frombuffer(data, np.uint8)[starts[some]]
    return first


def weights(fields: pa.RecordBatch) -> npt.NDArray[np.float64]:
    return np.where(filled(fields["weight"]), fields["weight"].to_numpy(False), 1.0)


class DecodedControl(NamedTuple):
    row: int
    action: Action
    time: float
    user: str | None
    item: str | None


class Rejection(NamedTuple):
    row: int
    reason: str


@dataclass(frozen=True)
class Batch:
    """Each of the batch's records is an event, a control, rejected or skipped.

    Each post of a page is one of these by itself, under the page's row, but no row is rejected
    more than once.
    """

    records: int = 0
    events: pa.RecordBatch = field(default_factory=lambda: pa.RecordBatch.from_pylist([], EVENTS))
    controls: list[DecodedControl] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    # The events and controls before they were normalised, in their order, for sending them on.
    accepted: pa.RecordBatch = field(default_factory=lambda: pa.RecordBatch.from_pylist([], FIELDS))
    # By row, the dates that were rejected because the order of day and month is not known.
    undecided_dates: dict[int, str] = field(default_factory=dict)
