"""Gathering settings from their three sources, and naming the source of a wrong one."""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stream.errors import StreamError
from stream.settings.environment import EMPTY, PREFIX, needs_value, read_environment
from stream.settings.model import Settings

DEFAULT_FILE = Path("signal-stream.toml")


def flag(field: str) -> str | None:
    """The flag of a setting. Tables and secrets have none."""
    extra = getattr(Settings.model_fields.get(field), "json_schema_extra", None) or {"flag": ""}
    named: str | None = extra["flag"]
    return "--" + field.replace("_", "-") if named == "" else named


def load_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Raises StreamError, with a line for each setting that is wrong or unknown."""
    if file is None and os.environ.get(f"{PREFIX}CONFIG") == "":
        raise StreamError(f"{PREFIX}CONFIG: {EMPTY}.")
    if file == Path():
        raise StreamError(f"--config: {EMPTY}.")
    if file is None and DEFAULT_FILE.is_file():
        file = DEFAULT_FILE
    values: dict[str, Any] = {}
    places: dict[str, str] = {}
    sources: list[tuple[Mapping[str, Any], Callable[[str], str]]] = [
        (_from_file(file) if file else {}, lambda key: f"{file}, {key}"),
        (read_environment(), lambda key: PREFIX + key.upper()),
        (flags, lambda key: flag(key) or key),
    ]
    for source, place in sources:
        for key, value in source.items():
            field = key.replace("-", "_")
            # Tables merge, so that a password can come from a variable and the rest from a file.
            both_tables = isinstance(value, dict) and isinstance(values.get(field), dict)
            values[field] = values[field] | value if both_tables else value
            places[field] = place(key)
            if isinstance(value, dict):
                places |= {f"{field}.{inner}": f"{place(key)}.{inner}" for inner in value}
    if empty := list(_empty(values, places)):
        raise StreamError("\n".join(f"{place}: {EMPTY}." for place in empty))
    try:
        return Settings(**values)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        raise StreamError("\n".join(_describe(fault, places) for fault in faults)) from None


def _from_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise StreamError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise StreamError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        example = 'Each line is a setting, as in interval = "1d", or a comment after #.'
        raise StreamError(f"{file} is not valid TOML: {error}. {example}") from None


def _empty(values: Mapping[str, Any], places: Mapping[str, str]) -> Iterator[str]:
    """The places of addresses, names and secrets that hold nothing."""
    for field in filter(needs_value, values):
        table = values[field] if field == "kafka_options" else None
        options = table if isinstance(table, dict) else {}
        for inner, value in {"": values[field], **options}.items():
            if value == "":
                yield places[f"{field}.{inner}" if inner else field]


def _describe(fault: Mapping[str, Any], places: Mapping[str, str]) -> str:
    field, *inner = map(str, fault["loc"] or ["settings"])
    place = ".".join([places.get(field, field), *inner])
    if fault["type"] == "missing":
        return f"{place}: missing. Add it."
    if fault["type"] != "extra_forbidden":
        return f"{place}: {fault['msg'].removeprefix('Value error, ').removeprefix('Input ')}."
    close = [] if inner else get_close_matches(field, Settings.model_fields, 1)
    return f"{place}: no such setting. " + (f"Did you mean {close[0]}?" if close else "Remove it.")
