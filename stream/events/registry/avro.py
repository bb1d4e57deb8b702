"""Avro records."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader

from stream.events.paths import Record


def reader(number: int, text: str, references: dict[str, str]) -> Callable[[bytes], Record]:
    named: dict[str, Any] = {}
    for each in (*references.values(), text):
        schema = parse_schema(json.loads(each, object_hook=_simplified), named)

    def read(data: bytes) -> Record:
        stream = BytesIO(data)
        try:
            record = schemaless_reader(stream, schema)
        except Exception:  # Damage shows as many kinds, some of which quote the record.
            record = None
        if not isinstance(record, dict) or stream.tell() != len(data):
            raise ValueError(f"the record is not an Avro record of schema {number}")
        return record

    return read


def _simplified(node: dict[str, Any]) -> dict[str, Any]:
    """A timestamp is left a number, whose size shows its unit, and a UUID a text.

    Making objects of them is a third of the work of reading. Defaults serve only to read a record
    by another schema than its own, and Java's writers allow some that fastavro would refuse.
    """
    logical = str(node.get("logicalType"))
    if "time" in logical or (logical == "uuid" and node.get("type") == "string"):
        del node["logicalType"]
    node.pop("default", None)
    return node
