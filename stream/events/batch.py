"""What decoding gives: events as columns, controls, and the records that gave neither."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyarrow as pa

EVENTS = pa.schema(
    [
        ("row", pa.int64()),  # the record's place in the batch
        ("user", pa.string()),
        ("id", pa.uint64()),  # a digest of the user and the id, or 0 for no id
        ("time", pa.float64()),  # Unix seconds
        ("weight", pa.int64()),
        ("concepts", pa.list_(pa.string())),  # normalised, never empty; the item is one of them
    ]
)


class Control(NamedTuple):
    row: int
    action: Literal["forget", "hide", "show"]
    time: float
    user: str | None
    item: str | None


class Rejection(NamedTuple):
    row: int
    reason: str


@dataclass(frozen=True)
class Batch:
    """Each of the batch's records is an event, a control, rejected or skipped."""

    records: int = 0
    events: pa.RecordBatch = field(default_factory=lambda: pa.RecordBatch.from_pylist([], EVENTS))
    controls: list[Control] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
