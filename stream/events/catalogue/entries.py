"""One record of the catalogue, checked and normalised. Topics and files are both read here.

Whatever is wrong with a record is a ValueError that names the field and quotes no value.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from stream.events.catalogue.mapping import CatalogueMapping
from stream.events.limits import (
    MAX_CONCEPTS,
    MAX_ITEM_LENGTH,
    MAX_NAME_LENGTH,
    MAX_RECORD_BYTES,
    MAX_TITLE_LENGTH,
)
from stream.events.links import canonical_item
from stream.events.options import ReadOptions
from stream.events.paths import Record, first_at
from stream.events.records import parse_record
from stream.events.text import normalise
from stream.events.times import Spelling, UndecidedDateError, unix_time
from stream.events.values import as_json, name_of

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_normalised = lru_cache(maxsize=4096)(normalise)  # sections and tags repeat


class Entry(NamedTuple):
    item: str
    title: str | None = None
    published: float | None = None  # Unix seconds
    concepts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    withdrawn: bool = False

    def as_record(self) -> bytes:
        fields = {name: value for name, value in self._asdict().items() if value}
        if self.published is not None:
            fields["published"] = datetime.fromtimestamp(self.published, UTC)
        return to_json(fields)


class BadTimeError(ValueError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(f"published: {cause}")
        # The date, if it could be read were the order of its day and month known.
        self.undecided = cause.written if isinstance(cause, UndecidedDateError) else None


def decode_entry(
    data: bytes, mapping: CatalogueMapping | None, options: ReadOptions
) -> Entry | None:
    """None if the mapping skips the record. Raises UnavailableError while a registry is away."""
    if len(data) > MAX_RECORD_BYTES:
        raise ValueError(f"the record is over {MAX_RECORD_BYTES:,} bytes")
    record: Record | None = parse_record(data, options.registry)
    # The mapping may be meant for a file, while the topic has records in our format.
    if (
        mapping
        and record is not None
        and ("item" not in record or first_at(record, mapping.item)[1])
    ):
        record = mapping.apply(record)
    return None if record is None else entry_of(record, options.times)


def entry_of(record: Record, times: Spelling = "any") -> Entry:
    """From a record in our format."""
    item = _item(record.get("item"))
    if _truth(record.get("withdrawn")):
        return Entry(item, withdrawn=True)
    return Entry(
        item,
        _title(record.get("title")),
        _time(record.get("published"), times),
        _names("concepts", record.get("concepts"), record.get("concept")),
        _names("labels", record.get("labels"), record.get("label")),
    )


def item_of_key(key: bytes | None, options: ReadOptions) -> str:
    """Kafka Connect writes a key as a JSON text, or as a record with one field."""
    written: object = None
    with suppress(ValueError):
        written = (key or b"").decode()
        written = from_json(written) if written.startswith('"') else written
    with suppress(ValueError, AttributeError):
        fields = parse_record(key or b"", options.registry)
        [written] = fields.get("payload", fields).values()
    if written in (None, ""):
        raise ValueError("a null value needs its item as the key, in UTF-8")
    return _item(written)


def _item(written: Any) -> str:
    written = as_json(written)
    if written is None or written == "":
        raise ValueError("item: missing")
    if isinstance(written, bool) or not isinstance(written, str | int):
        raise ValueError("item: should be text or an integer")
    if len(item := canonical_item(str(written))) > MAX_ITEM_LENGTH:
        raise ValueError(f"item: over {MAX_ITEM_LENGTH:,} characters")
    return item


def _truth(written: object) -> bool:
    if written is None:
        return False
    if (truth := _TRUTHS.get((name_of(written) or "").lower())) is None:
        raise ValueError("withdrawn: should be true or false")
    return truth


def _title(written: object) -> str | None:
    if (title := "" if written is None else name_of(written)) is None:
        raise ValueError("title: should be text")
    return " ".join(title.strip()[:MAX_TITLE_LENGTH].split()) or None


def _time(written: object, times: Spelling) -> float | None:
    if written is None or written == "":
        return None
    try:
        seconds = unix_time(as_json(written), times)
        datetime.fromtimestamp(seconds, UTC)  # refuses a year that could not be written again
    except (ValueError, OverflowError, OSError) as error:
        raise BadTimeError(error) from None
    return seconds


def _names(field: str, several: Any, one: Any) -> tuple[str, ...]:
    if not isinstance(several, list | None):
        raise ValueError(f"{field}: should be a list of texts")
    names: list[Any] = [*(several or ()), *([] if one is None else [one])]
    if len(names) > MAX_CONCEPTS:
        raise ValueError(f"{field}: over {MAX_CONCEPTS:,} of them")
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{field}: should be a list of texts")
    # Before, so that no long text is normalised, and after, since NFKC can lengthen one.
    _hold_to_length(field, names)
    distinct = tuple(dict.fromkeys(filter(None, map(_normalised, names))))
    _hold_to_length(field, distinct)
    return distinct


def _hold_to_length(field: str, names: Iterable[str]) -> None:
    if max(map(len, names), default=0) > MAX_NAME_LENGTH:
        raise ValueError(f"{field}: one is over {MAX_NAME_LENGTH} characters")
