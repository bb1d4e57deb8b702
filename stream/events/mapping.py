"""The `[input]` table: someone else's records as our own."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from xxhash import xxh3_64_hexdigest

from stream.events.limits import MAX_CONCEPTS, MAX_NAME_LENGTH, MAX_WEIGHT
from stream.events.paths import (
    Conditions,
    Paths,
    Record,
    elements,
    first_at,
    holds,
    idle_among,
    names_at,
    one_at,
    plain_paths,
    values_at,
)
from stream.events.values import name_of

Kind = Annotated[str, Field(pattern=r"^[^:\s]+$")]

_FIELDS = ("user", "time", "id", "item", "weight", "text", "title", "handle", "event_type")
_ZERO_FRACTION = re.compile(r"\A(-?\d+)\.0+\Z")
# With a third decimal, the point could mark thousands.
_NUMBER = re.compile(r"\d+(?:\.\d\d?)?", re.ASCII)


class FieldMapping(BaseModel):
    """Where each field of an event is. Of several paths, the first that leads to a value is used.

    A kind of concept takes the values of all its paths.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    user: Annotated[Paths, Field(min_length=1)]
    time: Paths = ()
    id: Paths = ()
    item: Paths = ()
    weight: Paths = ()
    text: Paths = ()
    title: Paths = ()
    handle: Paths = ()
    concepts: dict[Kind, Paths] = {}
    separator: Annotated[str, Field(min_length=1)] | None = None
    item_separator: Annotated[str, Field(min_length=1)] | None = None
    event_type: Paths = ()
    weights: dict[str, Annotated[int, Field(ge=0, le=MAX_WEIGHT)]] = {}
    skip: Conditions = ()

    @field_validator(*_FIELDS[1:], mode="before")
    @classmethod
    def _none_is_no_path(cls, paths: object) -> object:
        return () if paths is None else paths

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.concepts or self.item or self.text):
            raise ValueError("should name concepts, an item or a text, or nothing would be counted")
        if bool(self.event_type) != bool(self.weights):
            raise ValueError("should have both event_type and weights, or neither")
        return self

    @property
    def written_paths(self) -> list[str]:
        groups = [*(getattr(self, name) for name in _FIELDS), *self.concepts.values()]
        return [path for paths in groups for path in paths]

    @property
    def paths(self) -> list[str]:
        """The plain paths that are read, which a table must have columns for."""
        return list(filter(None, plain_paths(self.written_paths, self.skip)))

    def idle_paths(self, records: Iterable[Record]) -> list[str]:
        in_conditions = filter(None, plain_paths((), self.skip))
        return idle_among([*self.written_paths, *in_conditions], records)

    def weight_of_type(self, written: object) -> int | None:
        """None for a type that is not counted. A rating of 5 is the same as one of 5.0."""
        name = name_of(written) or ""
        whole = _ZERO_FRACTION.sub(r"\1", name)
        spellings = name, whole, f"{whole}.0"
        return next((self.weights[each] for each in spellings if each in self.weights), None)

    def apply(self, record: Record, stamp: float | None) -> list[Record]:
        """The record as our own events, unchecked: one for each item, and none if it is skipped.

        `stamp` serves where it has no time. Raises ValueError, naming the path at fault.
        """
        if holds(record, self.skip):
            return []
        weight = self.weight_of_type(one_at(record, self.event_type)) if self.event_type else 1
        if weight is None:
            return []
        event = {name: one_at(record, getattr(self, name)) for name in ("user", "time", "id")}
        if event["time"] is None:
            event["time"] = stamp
        for name in ("user", "time"):
            if event[name] is None:
                place = " or ".join(getattr(self, name)) or "a path"
                raise ValueError(f"{place}: missing, and [input] needs it for the {name}")
        event["weight"] = weight * self._amount(record)

        # What the record says besides its items counts once, with the first of them.
        first, *others = self._items(record)
        first["handle"] = one_at(record, self.handle)
        first["text"] = one_at(record, self.text)
        first["concepts"] = [
            f"{kind}:{name}"
            for kind, paths in self.concepts.items()
            for path in paths
            for name in names_at(record, path, self.separator)
        ]
        if others and len(name_of(event["user"]) or "") > MAX_NAME_LENGTH:
            others = []  # The first has the record refused, with no copies made of the name.
        for number, other in enumerate(others, 2):
            other["id"] = numbered_id(event["id"], number)
        return [event | each for each in (first, *others)]

    def _amount(self, record: Record) -> float:
        value = one_at(record, self.weight)
        if value is None:
            return 1
        if not _NUMBER.fullmatch(written := name_of(value) or ""):
            path = first_at(record, self.weight)[0]
            raise ValueError(f"{path}: should be a whole number from 0 to {MAX_WEIGHT:,}")
        return float(written)

    def _items_at(self, record: Record, path: str) -> list[Any]:
        items = elements(values_at(record, path))
        if not (separator := self.item_separator):
            return items
        parts = (item.split(separator) if isinstance(item, str) else [item] for item in items)
        return [part for part in chain.from_iterable(parts) if part != ""]

    def _items(self, record: Record) -> list[dict[str, Any]]:
        """Each distinct item with its title, and one entry even where there is no item."""
        # Only reading needs the URL parser, and every command loads this module.
        from stream.events.links import canonical_item

        path, items = next(
            ((path, found) for path in self.item if (found := self._items_at(record, path))),
            ("", [None]),
        )
        if len(items) == 1:
            return [{"item": items[0], "title": one_at(record, self.title)}]
        if len(items) > MAX_CONCEPTS:
            raise ValueError(f"{path}: over {MAX_CONCEPTS:,} items")
        titles = elements(first_at(record, self.title)[1])
        if len(titles) != len(items):
            titles = [None] * len(items)  # Nothing shows which of them is whose.
        distinct: dict[str, dict[str, Any]] = {}
        for item, title in zip(items, titles, strict=True):
            key = canonical_item(name_of(item) or "")
            distinct.setdefault(key, {"item": item, "title": title})
        return list(distinct.values())


def numbered_id(record_id: object, number: int) -> str | None:
    """An id for a record's further item, which would otherwise be taken for a duplicate."""
    if (name := name_of(record_id)) is None:
        return None
    numbered = f"{name}#{number}"
    return numbered if len(numbered) <= MAX_NAME_LENGTH else xxh3_64_hexdigest(numbered.encode())
