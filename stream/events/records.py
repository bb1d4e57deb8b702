"""From the bytes of a record to its fields: JSON, or a format of a schema registry."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from sys import intern
from typing import TYPE_CHECKING, Any, TypedDict

import msgspec
from pydantic_core import from_json

from stream.events.paths import Record

if TYPE_CHECKING:
    from stream.events.registry.client import Registry

_FRAMED = (
    "the record is in Schema Registry's framing (a zero byte and a schema id). "
    "Pass --schema-registry URL, and read the topic with --input"
)
_GLUE = "the record is in the framing of AWS Glue Schema Registry, which is not read"


def parse_record(data: bytes, registry: Registry | None = None) -> Record:
    """Raises ValueError with the reason to refuse it, or RegistryAwayError."""
    if _is_framed(data):
        if registry is None:
            raise ValueError(_FRAMED)
        return registry.read(data)
    if data.startswith((b"\x03\x00", b"\x03\x05")):
        raise ValueError(_GLUE)
    return parse_json(data)


def parse_json(data: bytes) -> Record:
    try:
        record = from_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise ValueError(_syntax_fault(data, error)) from None
    if not isinstance(record, dict):
        raise ValueError("the record should be a JSON object")
    return record


def sound_records(
    records: Iterable[bytes | None], registry: Registry | None = None
) -> Iterator[Record]:
    """Those that can be parsed."""
    for data in records:
        with suppress(ValueError):
            yield parse_record(data or b"", registry)


def parse_records(
    records: list[bytes], paths: tuple[str, ...], registry: Registry | None
) -> list[Record | None]:
    """Each record with at least what the plain `paths` lead to, or None to leave it to be parsed
    by itself. Passing over the other fields is what makes a large record quick to read.
    """
    parse = _parser(paths)
    try:
        return list(map(parse, records))
    except ValueError, RecursionError:
        pass
    parsed: list[Record | None] = []
    for data in records:
        try:
            parsed.append(registry.read(data) if registry and _is_framed(data) else parse(data))
        except ValueError, RecursionError:
            parsed.append(None)
    return parsed


def _is_framed(data: bytes) -> bool:
    return len(data) >= 5 and data[0] == 0


@cache
def _parser(paths: tuple[str, ...]) -> Callable[[bytes], Record]:
    return msgspec.json.Decoder(dict if "" in paths else _shape(paths)).decode


def _shape(paths: Iterable[str]) -> Any:
    inner: dict[str, list[str]] = {}
    for path in paths:
        step, _, rest = path.partition(".")
        inner.setdefault(step, []).append(rest)
        inner.setdefault(path, []).append("")
    fields = {
        intern(key): Any if "" in rests else _shape(rests) | list | str | int | float | bool | None
        for key, rests in inner.items()
    }
    return TypedDict("Shape", fields, total=False)  # type: ignore[operator]


def _syntax_fault(data: bytes, error: ValueError) -> str:
    try:
        data.decode()
    except UnicodeDecodeError:
        return "the record is not UTF-8 text"
    if "recursion limit" in str(error):
        return "the record is nested too deeply"
    return f"invalid JSON: {str(error).replace('line 1 column', 'column')}"
