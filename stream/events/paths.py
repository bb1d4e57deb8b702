"""Paths over a record, for the tables of the settings that say where a field is.

A path is the name of a column, or keys joined by dots, or a JMESPath expression. Whatever is
wrong with a record is a ValueError that names the path and quotes no value.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import repeat
from sys import intern
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from stream.events.values import PLACEHOLDERS, as_json, listed, name_of, unpacked

if TYPE_CHECKING:
    from stream.events.expressions import Expression

type Record = dict[str, Any]


@cache
def _compiled(text: str) -> Expression:
    # Most mappings have no expression, and every command loads this module.
    from stream.events.expressions import Expression

    return Expression(text)


@cache
def _expression(path: str) -> Expression | None:
    """None for a plain path. A column may well be named "Time (UTC)" or "Price [EUR]"."""
    try:
        return _compiled(path) if any(sign in path for sign in ("[", "(", "||")) else None
    except ValueError:
        if "[?" in path:
            raise
        return None


def _path(path: str) -> str:
    _expression(path)
    return path


def _condition(condition: str) -> str:
    _compiled(condition)
    return condition


def _several(value: object) -> object:
    return [value] if isinstance(value, str) else value


Path = Annotated[str, Field(min_length=1), AfterValidator(_path)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(_several)]
Conditions = Annotated[
    tuple[Annotated[str, AfterValidator(_condition)], ...], BeforeValidator(_several)
]


def values_at(record: Record, path: str) -> list[Any]:
    """All that a path leads to, but for nulls and empty texts."""
    found = _walk(record, path)
    if not found and (expression := _expression(path)):
        return _walk(expression.search(record), "")
    return found


def first_at(record: Record, paths: Sequence[str]) -> tuple[str, list[Any]]:
    """The first of the paths that leads to anything, and its values."""
    for path in paths:
        # Or every anonymous reader would be the one user "undefined".
        if (found := values_at(record, path)) and (path == paths[-1] or not _is_placeholder(found)):
            return path, found
    return "", []


def _is_placeholder(values: list[Any]) -> bool:
    return len(values) == 1 and values[0] in PLACEHOLDERS


def one_at(record: Record, paths: Sequence[str]) -> Any:
    """The single value at the first of the paths that leads to anything, or None."""
    path, found = first_at(record, paths)
    if len(found) > 1:
        raise ValueError(f"{path}: should be one value, not several")
    return found[0] if found else None


def elements(values: Iterable[Any]) -> list[Any]:
    """The values, with each text that spells a list replaced by what it lists."""
    lists = [(value, listed(value) if isinstance(value, str) else None) for value in values]
    return _walk([value if held is None else held for value, held in lists], "")


def names_at(record: Record, path: str, separator: str | None = None) -> list[str]:
    """The values at a path as trimmed texts, each split at the `separator`."""
    names: list[str] = []
    for value in elements(values_at(record, path)):
        if (name := name_of(value)) is None:
            raise ValueError(f"{path}: should be text, a number or a list of them")
        names += filter(None, map(str.strip, name.split(separator) if separator else [name]))
    return names


def holds(record: Record, conditions: Sequence[str]) -> bool:
    """Whether any of the conditions is true of the record."""
    return any(_compiled(condition).holds(record) for condition in conditions)


def holds_of_each(records: list[Any], condition: str) -> list[bool | None]:
    """None where it cannot be told. Records with the same values at its keys are tried once."""
    expression = _compiled(condition)

    def tried(record: Record) -> bool | None:
        try:
            return expression.holds(record)
        except ValueError:
            return None

    if expression.keys and all(expression.keys):
        with suppress(TypeError, RecursionError):  # A list or an object has no hash.
            columns = [_column(records, key) for key in expression.keys]
            # With their types, since True equals 1.
            values = list(zip(*columns, *(map(type, each) for each in columns), strict=True))
            examples = dict(zip(values, records, strict=True))
            answers = {value: tried(record) for value, record in examples.items()}
            return list(map(answers.get, values))
    return list(map(tried, records))


def plain_paths(paths: Iterable[str], conditions: Iterable[str] = ()) -> list[str]:
    """Where these look: each plain path, and the keys at which each expression starts.

    An empty path stands for the whole record.
    """
    found = [_expression(path) or path for path in paths] + list(map(_compiled, conditions))
    return [path for each in found for path in ([each] if isinstance(each, str) else each.keys)]


def idle_among(paths: Iterable[str], records: Iterable[Record]) -> list[str]:
    """Those that lead nowhere in any record. A misspelt path is no error in any one of them."""
    idle = dict.fromkeys(paths)
    for record in records:
        for path in list(idle):
            with suppress(ValueError, RecursionError):
                if values_at(record, path):
                    del idle[path]
        if not idle:
            break
    return list(idle)


def column_at(records: list[Any], path: str) -> list[Any]:
    """For each record, the path's value, a list of them or None. Quicker than `values_at` of each.

    The values are as the record has them: they may be empty, or lists in their turn.
    """
    if _expression(path):
        return [values_at(record, path) for record in records]
    return _column(records, path)


def _column(nodes: list[Any], path: str) -> list[Any]:
    step, _, rest = path.partition(".")
    try:
        whole = list(map(dict.get, nodes, repeat(intern(path))))
        if step == path or not (absent := whole.count(None)):
            return whole
        if rest and absent == len(nodes):
            inner = list(map(dict.get, nodes, repeat(intern(step))))
            return _column(inner if all(inner) else [node or {} for node in inner], rest)
    except TypeError:
        pass  # Not all of them are objects.
    return [_walk(node, path) for node in nodes]


def _walk(node: Any, path: str) -> list[Any]:
    """It goes into every element of a list, unless a number picks one."""
    step, _, rest = path.partition(".")
    if path:
        node = unpacked(node)
    if isinstance(node, list):
        if step.isdecimal():
            return _walk(node[int(step)], rest) if int(step) < len(node) else []
        return [value for element in node for value in _walk(element, path)]
    if not path:
        return [] if (node := as_json(node)) in (None, "") else [node]
    if not isinstance(node, dict):
        return []
    # A column, or a key of a flattened record, may itself have dots.
    if (whole := node.get(path)) is not None:
        return _walk(whole, "")
    return _walk(node.get(step), rest)
