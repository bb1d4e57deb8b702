"""The records of the events topic, and their limits."""

from datetime import datetime
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, Field, GetPydanticSchema, Strict, StringConstraints
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

MAX_RECORD_BYTES = 1 << 20
MAX_CONCEPTS = 1000
MAX_NAME_LENGTH = 256
MAX_ITEM_LENGTH = 2048
MAX_WEIGHT = 1000
MAX_SECONDS_AHEAD = 300

ITEM_PREFIX = "item:"

# Text for display is counted like a concept, under these reserved kinds, so that it is stored,
# expired and forgotten with the counts. Concepts are case-folded, so none can begin like this.
TITLE_PREFIX = "Title:"  # then the item, a line feed and its title, which has none
HANDLE_PREFIX = "Handle:"  # then the user's handle


def _text_or_integer(min_length: int, max_length: int) -> GetPydanticSchema:
    """Text, or a JSON integer as its digits. A float is refused: it may have lost digits."""
    text = core_schema.str_schema(strict=True, min_length=min_length, max_length=max_length)
    digits = core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True))
    schema: CoreSchema = core_schema.union_schema(
        [text, core_schema.chain_schema([digits, text])],
        mode="left_to_right",
        custom_error_type="name",
        custom_error_message=f"should be text or an integer of 1 to {max_length} characters",
    )
    return GetPydanticSchema(lambda _type, _handler: schema)


def _whole(weight: float) -> int:
    if weight != int(weight):
        raise ValueError("should be a whole number")
    return int(weight)


User = Annotated[str, _text_or_integer(1, MAX_NAME_LENGTH)]
Id = Annotated[str, _text_or_integer(0, MAX_NAME_LENGTH)]
Item = Annotated[str, _text_or_integer(0, MAX_ITEM_LENGTH)]
Concept = Annotated[str, StringConstraints(strict=True, max_length=MAX_NAME_LENGTH)]
Weight = Annotated[float, Strict(), Field(ge=1, le=MAX_WEIGHT), AfterValidator(_whole)]


class Event(TypedDict):
    """A user mentioned some concepts, or shared an item, at a time."""

    user: User
    time: datetime
    id: NotRequired[Id | None]
    concepts: NotRequired[Annotated[list[Concept], Field(max_length=MAX_CONCEPTS)] | None]
    item: NotRequired[Item | None]
    weight: NotRequired[Weight | None]
    control: NotRequired[None]


class ControlRecord(TypedDict):
    """Erase a user's counts, or keep a user or an item out of every list, or let it back in."""

    control: Literal["forget", "hide", "show"]
    time: datetime
    user: NotRequired[User | None]
    item: NotRequired[Item | None]
