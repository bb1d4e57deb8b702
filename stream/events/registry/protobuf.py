"""Protobuf messages, with their fields named as in the .proto file."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from stream.events.paths import Record
from stream.events.registry.proto_files import descriptors


def reader(number: int, text: str, references: dict[str, str]) -> Callable[[bytes], Record]:
    pool, files = DescriptorPool(), descriptors(references | {"(the record's schema)": text})
    for file in files:
        pool.Add(file)

    @cache
    def message_at(indexes: tuple[int, ...]) -> type[Message]:
        names, types = [files[-1].package], files[-1].message_type
        for index in indexes:
            names.append(types[index].name)
            types = types[index].nested_type
        return GetMessageClass(pool.FindMessageTypeByName(".".join(filter(None, names))))

    def read(data: bytes) -> Record:
        try:
            indexes, start = _indexes(data)
            return _fields(message_at(indexes).FromString(data[start:]))
        except Exception:  # Damage shows as many kinds, some of which quote the record.
            raise ValueError(f"the record is not a Protobuf message of schema {number}") from None

    return read


def _indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file it is, and where it starts. A lone zero means the first."""
    if data[0] == 0:
        return (0,), 1
    numbers, number, shift = [], 0, 0
    # Zigzag varints: how many indexes there are, and then each.
    for place, byte in enumerate(data[:256], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), place
    raise ValueError


def _fields(message: Message) -> Record:
    """proto3 does not write a zero. An enum or a bool then has its default, and the rest nothing,
    so that readers with no number are not all the one user 0.
    """
    defaults, readers = _plan(message.DESCRIPTOR)
    fields = defaults.copy()
    for field, value in message.ListFields():
        name, convert = readers[field]
        fields[name] = convert(value) if convert else value
    return fields


type _Convert = Callable[[Any], Any] | None


@cache
def _plan(descriptor: Any) -> tuple[Record, dict[Any, tuple[str, _Convert]]]:
    defaults, readers = {}, {}
    for field in descriptor.fields:
        convert = _converter(field)
        readers[field] = field.name, convert
        if field.type in _WITH_DEFAULTS and not (field.is_repeated or field.has_presence):
            defaults[field.name] = convert(0) if convert else False
    return defaults, readers


_WITH_DEFAULTS = FieldDescriptor.TYPE_ENUM, FieldDescriptor.TYPE_BOOL


def _converter(field: Any) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_value = _single(field.message_type.fields_by_name["value"]) or (lambda value: value)
        return lambda entries: {str(key): of_value(value) for key, value in entries.items()}
    single = _single(field)
    if not field.is_repeated:
        return single
    return (lambda values: list(map(single, values))) if single else list


def _single(field: Any) -> _Convert:
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number, number)
    if not field.message_type:
        return None
    if field.message_type.file.name == "google/protobuf/wrappers.proto":
        return lambda wrapper: wrapper.value
    return _WELL_KNOWN.get(field.message_type.full_name, _fields)


_WELL_KNOWN: dict[str, _Convert] = {
    "google.protobuf.Timestamp": lambda at: at.seconds * 10**6 + at.nanos // 1000,
    "google.protobuf.Struct": MessageToDict,
    "google.protobuf.Value": MessageToDict,
    "google.protobuf.ListValue": MessageToDict,
    "google.type.Date": lambda day: f"{day.year:04}-{day.month:02}-{day.day:02}",
    "confluent.type.Decimal": lambda number: Decimal(
        f"{int.from_bytes(number.value, signed=True)}E{-number.scale}"
    ),
}
