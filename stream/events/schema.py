"""The fields of a concept event. The decoders' types and the JSON Schema all derive from these."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from stream.events import limits

# A name is a text or a whole number. Each decoder says how it reads each of these.
type ValueType = Literal["name", "time", "texts", "number", "text"]

# The last two are a platform's `hide` and `show`, of an account. They are kept apart from ours.
Action = Literal["forget", "hide", "show", "suspend", "resume"]

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)] | int
Item = Annotated[str, Field(max_length=limits.MAX_ITEM_LENGTH)] | int
Time = Annotated[
    str | float,
    Field(description="RFC 3339, in UTC if it has no zone, or Unix seconds or milliseconds."),
]
Concept = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)]


class EventField(NamedTuple):
    type: ValueType
    promised: Any  # the type with its limits, as the JSON Schema gives it
    details: Any = ...  # pydantic's Field; a required field has none

    @property
    def required(self) -> bool:
        return self.details is ...


def _optional(value: ValueType, promised: Any, about: str, **bounds: Any) -> EventField:
    return EventField(value, promised | None, Field(None, description=about, **bounds))


EVENT = {
    "user": EventField("name", Name),
    "time": EventField("time", Time),
    "id": _optional("name", Name, "Counted once for a user and interval."),
    "concepts": _optional(
        "texts", list[Concept], "Each is kind:name or a bare name.", max_length=limits.MAX_CONCEPTS
    ),
    "concept": _optional("name", Name, "One more concept."),
    "item": _optional("name", Item, "What was shared: a link, an article's id."),
    "weight": EventField(
        "number",
        int | None,
        Field(1, ge=0, le=limits.MAX_WEIGHT, description='0 says "not this" of the item.'),
    ),
    "text": _optional("text", str, "Gives the concepts if none are listed."),
    "title": _optional("text", str, "The item's, for display."),
    "handle": _optional("text", str, "The user's, for display."),
}


def annotations(types: Mapping[ValueType, Any]) -> dict[str, Any]:
    """Each field's annotation, from one for each type of value. An optional one may be null."""
    return {
        name: types[field.type] if field.required else types[field.type] | None
        for name, field in EVENT.items()
    }
