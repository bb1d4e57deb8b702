"""The kinds of value that settings take, and what a wrong one is told."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr
from pydantic_settings import NoDecode

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


class Section(BaseModel):
    """Settings that belong together. Only the model of them all is ever built."""

    model_config = ConfigDict(defer_build=True)


def setting(default: object, description: str, flag: str | None = "", **limits: Any) -> Any:
    """A field. `flag` names its flag where that is not the field's name, or is None for no flag."""
    return Field(default, description=description, json_schema_extra={"flag": flag}, **limits)


def _seconds(duration: object) -> float:
    written = str(duration).strip()
    if written == "0":
        return 0
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)", written)):
        raise ValueError("should be a number with a unit, such as 30s, 15m, 6h or 1d")
    return float(match[1]) * _UNITS[match[2]]


def spell_duration(seconds: float) -> str:
    unit = next((unit for unit in "dhms" if seconds % _UNITS[unit] == 0), "ms")
    return f"{seconds / _UNITS[unit]:g}{unit}"


def _whole_seconds(duration: object) -> float:
    seconds = _seconds(duration)
    if not 1 <= seconds <= 366 * 86400 or seconds % 1:
        raise ValueError("should be a whole number of seconds, from 1s to 366d")
    return seconds


def _kafka_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", name):
        raise ValueError("should be 1 to 200 letters, digits, dots, dashes or underscores")
    return name


def _brokers(brokers: str) -> str:
    for broker in brokers.split(","):
        match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d+))?", broker.strip())
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("should be HOST:PORT, or several with commas, without a scheme")
    return brokers.replace(" ", "")


def _with_secrets(options: dict[str, Any]) -> dict[str, Any]:
    secret = ("password", "proxy", "url")  # a proxy's URL can hold a password
    return {
        name: SecretStr(value) if isinstance(value, str) and name.endswith(secret) else value
        for name, value in options.items()
    }


def _commas(value: object) -> object:
    """One text or several, each with commas, as one list."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    return list(dict.fromkeys(part.strip() for text in texts for part in text.split(",")))


Duration = Annotated[float, BeforeValidator(_seconds)]
KafkaName = Annotated[str, AfterValidator(_kafka_name)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_commas)]
KafkaNames = Annotated[tuple[KafkaName, ...], NoDecode, BeforeValidator(_commas)]
Interval = Annotated[int, BeforeValidator(_whole_seconds)]
Brokers = Annotated[str, AfterValidator(_brokers)]
KafkaOptions = Annotated[dict[str, Any], AfterValidator(_with_secrets)]
