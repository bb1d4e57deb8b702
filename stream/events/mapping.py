"""The `[input]` table: someone else's records as our own."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stream.events.limits import MAX_WEIGHT

Path = Annotated[str, Field(min_length=1)]
Paths = Annotated[
    tuple[Path, ...], BeforeValidator(lambda paths: [paths] if isinstance(paths, str) else paths)
]
Kind = Annotated[str, Field(pattern=r"^[^:\s]+$")]

_SINGLE = ("user", "time", "id", "item", "text", "title", "handle")


class FieldMapping(BaseModel):
    """Where each field of an event is, as a dotted path or as the name of a column."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    user: Path
    time: Path | None = None
    id: Path | None = None
    item: Path | None = None
    text: Path | None = None
    title: Path | None = None
    handle: Path | None = None
    concepts: dict[Kind, Paths] = {}
    separator: Path | None = None
    event_type: Path | None = None
    weights: dict[str, Annotated[int, Field(ge=1, le=MAX_WEIGHT)]] = {}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.concepts or self.item or self.text):
            raise ValueError("should name concepts, an item or a text, or nothing would be counted")
        if bool(self.event_type) != bool(self.weights):
            raise ValueError("should have both event_type and weights, or neither")
        return self

    @property
    def paths(self) -> list[str]:
        single = [getattr(self, name) for name in (*_SINGLE, "event_type")]
        return [*filter(None, single), *(path for each in self.concepts.values() for path in each)]

    def reached(self, record: dict[str, Any]) -> set[str]:
        """The paths that lead to a value in this record."""
        return {path for path in self.paths if _values(record, path)}

    def apply(self, record: dict[str, Any], stamp: float | None) -> dict[str, Any] | None:
        """The record in our own format, unchecked, or None if its type has no weight.

        `stamp` serves where it has no time. Raises ValueError, naming the path at fault.
        """
        fields: dict[str, Any] = {}
        if self.event_type:
            kind = _one(record, self.event_type)
            fields["weight"] = self.weights.get(_name(kind) or "")
            if fields["weight"] is None:
                return None
        for name in _SINGLE:
            if path := getattr(self, name):
                fields[name] = _one(record, path)
        if fields.get("time") is None:
            fields["time"] = stamp
        for name in ("user", "time"):
            if fields[name] is None:
                place = getattr(self, name) or "a path"
                raise ValueError(f"{place}: missing, and [input] needs it for the {name}")
        fields["concepts"] = [
            f"{kind}:{name}"
            for kind, paths in self.concepts.items()
            for path in paths
            for name in self._names(record, path)
        ]
        return fields

    def _names(self, record: dict[str, Any], path: str) -> Iterator[str]:
        for value in _values(record, path):
            if (name := _name(value)) is None:
                raise ValueError(f"{path}: should be text, a number or a list of them")
            yield from filter(
                None, map(str.strip, name.split(self.separator) if self.separator else [name])
            )


def _name(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else None


def _one(record: dict[str, Any], path: str) -> object:
    values = _values(record, path)
    if len(values) > 1:
        raise ValueError(f"{path}: should be one value, not several")
    return values[0] if values else None


def _values(node: object, path: str) -> list[Any]:
    """All that a path leads to. It goes into every element of a list, unless a number picks one."""
    step, _, rest = path.partition(".")
    if isinstance(node, list):
        if step.isdecimal():
            return _values(node[int(step)], rest) if int(step) < len(node) else []
        return [value for element in node for value in _values(element, path)]
    if not path:
        return [] if node is None or node == "" else [node]
    if not isinstance(node, dict):
        return []
    # A column, or a key of a flattened record, may itself have dots.
    return _values(node[path], "") if path in node else _values(node.get(step), rest)
