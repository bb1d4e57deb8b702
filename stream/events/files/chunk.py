"""A run of a file's records, decoded, and as they go to the events topic."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from stream.events.batch import Batch
from stream.events.decode import decode
from stream.events.files.tables import Rows
from stream.events.options import OWN_TOPIC, ReadOptions


@dataclass(frozen=True)
class Chunk:
    """Consecutive records of a file, each with its line. A table's row is a JSON object here."""

    records: Sequence[bytes]
    lines: list[int]
    batch: Batch
    options: ReadOptions = OWN_TOPIC  # the one that the records were read with
    before: int = 0  # records of the file before these
    source: str = "the events"  # the file's name

    @classmethod
    def of_events(cls, events: Iterable[Mapping[str, object]]) -> Chunk:
        records = [json.dumps(event).encode() for event in events]
        return cls(records, list(range(1, len(records) + 1)), decode(records, time.time()))

    def place(self, row: int) -> str:
        """Where a record is, for people. A whole array may be on one line."""
        line = self.lines[row]
        shared = self.lines[max(row - 1, 0) : row + 2].count(line) > 1
        if shared and not isinstance(self.records, Rows):
            return f"line {line}, record {self.before + row + 1}"
        return f"line {line}"

    def where(self, row: int) -> str:
        return f"{self.source}, {self.place(row)}"

    def without_records(self) -> Chunk:
        """What counting needs, for keeping many. Repeated concepts are then held once."""
        events, concepts = self.batch.events, self.batch.events["concepts"]
        shared = pa.ListArray.from_arrays(concepts.offsets, concepts.values.dictionary_encode())
        events = events.set_column(events.schema.get_field_index("concepts"), "concepts", shared)
        batch = replace(self.batch, events=events, accepted=Batch().accepted)
        return replace(self, records=(), batch=batch)

    def messages(self) -> Iterator[tuple[bytes, bytes]]:
        """The key and the value of each event and control, in their order and in our format."""
        accepted = self.batch.accepted
        verbatim = pc.fill_null(accepted["verbatim"], False)
        others = accepted.drop_columns(["row", "verbatim"]).filter(pc.invert(verbatim))
        written = map(_as_record, others.to_pylist())
        keys = pc.coalesce(accepted["user"], accepted["item"]).cast("binary").to_numpy(False)
        rows = accepted["row"].to_numpy().tolist()
        for key, row, as_it_is in zip(keys, rows, verbatim.to_numpy(False), strict=True):
            yield key, self.records[row] if as_it_is else next(written)


def _as_record(fields: dict[str, Any]) -> bytes:
    fields["time"] = datetime.fromtimestamp(fields["time"], UTC)
    fields["weight"] = fields["weight"] and int(fields["weight"])
    return to_json({name: value for name, value in fields.items() if value is not None})
