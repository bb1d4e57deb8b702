"""Our own records: concept events, plain posts with a text, and controls."""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    PlainValidator,
    Strict,
    StrictStr,
    ValidationInfo,
    create_model,
)

from stream.events.mapping import FieldMapping
from stream.events.platforms.fields import Name, Shape
from stream.events.platforms.post import Instruction, Outcome, Post, Refusal, Skip
from stream.events.schema import EVENT, Action, ValueType, annotations
from stream.events.text import distinct, scan
from stream.events.times import Spelling, unix_time

_Time = Annotated[float, PlainValidator(lambda written, info: unix_time(written, info.context))]
# Producers may well use these names for something else, which is no reason to refuse an event.
_TextIfAny = Annotated[
    str | None, BeforeValidator(lambda value: value if isinstance(value, str) else None)
]


def _exported_number(value: object, info: ValidationInfo) -> object:
    """Warehouses export integers as text. Only our own topics insist on a number."""
    digits = isinstance(value, str) and value.isdecimal() and info.context != "strict"
    return float(str(value)) if digits else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


_LENIENT: dict[ValueType, Any] = {
    "name": Name,
    "time": _Time,
    "texts": list[StrictStr],
    "number": Annotated[float, Strict(), BeforeValidator(_exported_number)],
    "text": _TextIfAny,
}
_FIELDS: dict[str, Any] = {
    name: (annotation, ... if EVENT[name].required else None)
    for name, annotation in annotations(_LENIENT).items()
}
# As in a table's column of that name, it may be a list too.
_FIELDS["concept"] = (Annotated[list[Name], BeforeValidator(_as_list)], [])
_Event = create_model("_Event", __base__=Shape, **_FIELDS, language=(_TextIfAny, None))


class _Control(Shape):
    control: Action
    time: _Time
    user: Name | None = None
    item: Name | None = None


def recognises(record: dict[str, Any]) -> bool:
    return record.get("control") is not None or ("user" in record and "time" in record)


def read(record: dict[str, Any], times: Spelling) -> Outcome:
    """A text gives the concepts, and the item, only to an event that lists no concepts."""
    if record.get("control") is not None:
        return _instruction(_Control.model_validate(record, context=times))
    event: Any = _Event.model_validate(record, context=times)
    return _post(event, scanned=event.concepts is None and not event.concept)


def read_mapped(
    record: dict[str, Any], mapping: FieldMapping, times: Spelling, stamp: float | None
) -> list[Outcome]:
    """One post for each of the record's items."""
    try:
        events = mapping.apply(record, stamp)
    except ValueError as error:
        return [Refusal(str(error))]
    except RecursionError:
        return [Refusal("the record is nested too deeply")]
    posts = [_post(_Event.model_validate(each, context=times), scanned=True) for each in events]
    return [*posts] or [Skip("a record that [input] does not count")]


def _post(event: Any, *, scanned: bool) -> Post:
    concepts, link = (*(event.concepts or ()), *event.concept), event.item or None
    if scanned and event.text:
        found, links = scan(event.text)
        concepts, link = concepts + distinct(found), link or next(iter(links), None)
    return Post(
        event.user,
        event.time,
        event.id,
        event.text or "",
        concepts,
        link,
        link_title=event.title,
        handle=event.handle,
        language=event.language,
        weight=1 if event.weight is None else event.weight,
    )


def _instruction(record: _Control) -> Instruction | Refusal:
    user, item = record.user, record.item or None
    if record.control not in ("hide", "show") and (user is None or item is not None):
        return Refusal(f"{record.control} takes a user and no item")
    if (user is None) == (item is None):
        return Refusal(f"{record.control} takes either a user or an item")
    return Instruction(record.control, record.time, user, item)
