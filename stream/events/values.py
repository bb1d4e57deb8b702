"""Values as other programs write them: names that are numbers, and lists inside a text."""

import ast
import json
import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from math import isnan
from typing import Any

from pydantic_core import from_json

# From here on, a float may be another whole number that has lost digits.
EXACT_IN_FLOAT = 2**53

# How a text that spells a list may start. Python's tuples and R's vectors count only with quotes.
LIST_STARTS = ("[", "{", "('", '("', 'c("')

# How programs spell a missing value once they have made text of it. Each could be a name too.
PLACEHOLDERS = (
    *("NULL", "null", "\\N", "N/A", "#N/A", "n/a", "NA", "<NA>", "NaN", "nan", "None", "-"),
    *("undefined", "(not set)"),
)

_AS_THEY_ARE = {str, int, dict, list}
_NUMPY_SCALAR = re.compile(r"\bnp\.[a-z]+\d*_?\(('[^']*'|\"[^\"]*\"|[^()]*)\)")
_POSTGRESQL = re.compile(r"\{(?!'|np\.)")  # Its {2,1} has an order, and Python's {'b', 'a'} none.
_GUID = re.compile(r"\{\w{8}(?:-\w{4}){3}-\w{12}\}")
_QUOTED = re.compile(r"""(?<!\\)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_TOKEN = re.compile(rf"""({_QUOTED.pattern}|[^\s'"]++)(\s++(?![]}}),:]))?""")
_BRACKETS = re.compile(r'[][{}]|"\s*:')


def as_json(value: Any) -> Any:
    """The value in one of the types that JSON has, where a whole float is an integer."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, float | Decimal):
        if isnan(number := float(value)):
            return None  # as pandas has it
        exact = isinstance(value, Decimal) or abs(number) < EXACT_IN_FLOAT
        return int(value) if exact and number.is_integer() else number
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if isinstance(value, date) else value


def name_of(value: object) -> str | None:
    """A text, a number or a truth value as text, and else None."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value := as_json(value), str | int | float) else None


def unpacked(value: Any) -> Any:
    """The object or the list that a text holds, as a table's cell may, or else the value itself."""
    if isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}"):
        return value if (held := _literal(value)) is None else held
    return value


def _literal(text: str) -> Any:
    """What a text in brackets or braces spells in JSON or in Python, or None."""
    with suppress(ValueError):
        return from_json(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        text = _NUMPY_SCALAR.sub(r"\1", text)
        # NumPy writes no commas, and Python would read its strings as one.
        if "," not in (bare := _QUOTED.sub("", text)) or "{" in bare:
            text = _TOKEN.sub(_with_comma, text)
        held = ast.literal_eval(text)
        return from_json(json.dumps(sorted(held) if isinstance(held, set) else held))
    return None


def _with_comma(token: re.Match[str]) -> str:
    return f"{token[1]}," if token[2] and token[1][-1] not in "[{(,:" else token[0]


def listed(text: str) -> list[Any] | None:
    """The list that a text spells as JSON, Python, NumPy, R, Spark or PostgreSQL do, if any."""
    if not text.startswith(LIST_STARTS) or _GUID.fullmatch(text):
        return None
    held = None if _POSTGRESQL.match(text) else _literal(text.removeprefix("c"))
    if isinstance(held, list):
        return held
    if text[0] + text[-1] not in ("[]", "{}"):
        return None
    inside = text[1:-1].strip()
    if _BRACKETS.search(_QUOTED.sub('""', inside)):
        return None
    names = map(str.strip, re.findall(r'(?:"[^"]*"|[^,])++', inside))
    return [_unquoted(name) for name in names if name not in ("NULL", "null", "nan", "NaN")]


def _unquoted(name: str) -> str:
    return name[1:-1] if _QUOTED.fullmatch(name) else name
