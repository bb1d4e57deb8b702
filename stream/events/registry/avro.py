"""Avro records."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader

from stream.events.paths import Record


def reader(number: int, text: str, references: dict[str, str]) -> Callable[[bytes], Record]:
    schema = _parsed(text, references, _simplified)
    # One date past the year 9999, as databases write "infinity", must not cost the whole record.
    dateless = _parsed(text, references, lambda node: _simplified(node, "date"))

    def read(data: bytes) -> Record:
        try:
            try:
                record = schemaless_reader(stream := BytesIO(data), schema)
            except ValueError, OverflowError:
                record = schemaless_reader(stream := BytesIO(data), dateless)
            record = record["value"]  # type: ignore[call-overload, index]
        except Exception:  # Damage shows as many kinds, some of which quote the record.
            record = None
        if not isinstance(record, dict) or stream.tell() != len(data):
            raise ValueError(f"the record is not an Avro record of schema {number}")
        return record

    return read


def _parsed(text: str, references: dict[str, str], hook: Callable[[Any], Any]) -> Any:
    named: dict[str, Any] = {}
    for each in references.values():
        parse_schema(json.loads(each, object_hook=hook), named)
    # A topic of several kinds of event has a bare union of references, and fastavro finds names
    # only inside a record. One with a single field is written just as that field is.
    field = {"name": "value", "type": json.loads(text, object_hook=hook)}
    return parse_schema({"type": "record", "name": "(whole)", "fields": [field]}, named)


def _simplified(node: dict[str, Any], also: str | None = None) -> dict[str, Any]:
    """A timestamp is left a number, whose size shows its unit, and a UUID a text.

    Making objects of them is a third of the work of reading. Defaults serve only to read a record
    by another schema than its own, and Java's writers allow some that fastavro would refuse.
    """
    logical = str(node.get("logicalType"))
    if "time" in logical or logical == also or (logical == "uuid" and node.get("type") == "string"):
        del node["logicalType"]
    node.pop("default", None)
    return node
