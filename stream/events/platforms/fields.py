"""What the formats share in describing the records that they expect."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, PlainValidator, ValidationError
from pydantic_core import core_schema

from stream.events.platforms.post import Outcome, Refusal
from stream.events.times import UndecidedDateError, unix_time
from stream.events.values import as_json


class Shape(BaseModel):
    """The part of a record that is used. Platforms add fields at will, so others are ignored."""

    model_config = ConfigDict(defer_build=True)


def _digits(number: float) -> str:
    if not isinstance(whole := as_json(number), int):
        raise ValueError
    return str(whole)


_TEXT_OR_DIGITS = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True),
        core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True)),
        core_schema.no_info_after_validator_function(
            _digits, core_schema.float_schema(strict=True)
        ),
    ],
    mode="left_to_right",
    custom_error_type="name",
    custom_error_message="should be text or an integer",
)

# Text, or a whole number as its digits. A float so large that it may have lost some is refused.
Name = Annotated[str, GetPydanticSchema(lambda _type, _handler: _TEXT_OR_DIGITS)]
Time = Annotated[float, PlainValidator(lambda written: unix_time(written, "any"))]


def each_of(page: Iterable[Any], read: Callable[[Any], Outcome]) -> Iterator[Outcome]:
    """One bad post does not cost the rest of its page."""
    for number, post in enumerate(page, 1):
        try:
            yield read(post)
        except ValidationError as error:
            yield Refusal(f"post {number} of the page: {refusal_of(error).reason}")


def refusal_of(error: ValidationError) -> Refusal:
    """The first fault, without the offending value: reasons are logged, and values are private."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    message = {"missing": "missing", "model_type": "should be an object"}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    )
    cause = fault.get("ctx", {}).get("error")
    return Refusal(
        f"{place.removeprefix('.')}: {message}" if place else message,
        cause.written if isinstance(cause, UndecidedDateError) else None,
    )
