"""JMESPath, for conditions and for paths that pick from a list."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from stream.events.values import PLACEHOLDERS, as_json, unpacked

type Node = Any  # of a syntax tree: its `type`, its `children` and perhaps a `value`

# Nodes whose other children are applied to what the first gives, and not to the record.
_CHAINS = {"subexpression", "index_expression", "pipe", "flatten"}
_CHAINS |= {"projection", "filter_projection", "value_projection"}
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True)
_TRUTH |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")


class _UnclearNumberError(Exception):
    pass


class Expression:
    def __init__(self, text: str) -> None:
        """Raises ValueError unless it is sound."""
        try:
            self._tree: Any = _negating_whole_paths(jmespath.compile(text).parsed)
        except JMESPathError as error:
            cause = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":")
            raise ValueError(
                f"should be JMESPath, such as type == 'page' or size > `3` ({cause})"
            ) from None
        for node in _nodes(self._tree):
            _check(node)
            if node["type"] == "subexpression":
                node["value"] = _dotted(node)
        self._text = text
        self.keys = list(dict.fromkeys(_keys(self._tree)))

    def search(self, record: dict[str, Any]) -> Any:
        try:
            return _INTERPRETER.visit(self._tree, record)
        except _UnclearNumberError:
            raise ValueError(
                f"{self._text}: a number's comma could mark thousands or decimals. Leave it out, "
                "or write a point"
            ) from None
        except ValueError, TypeError, ArithmeticError, RecursionError:
            # The library's message would quote the value.
            raise ValueError(
                f"{self._text}: a function was given null, or a value of the wrong type"
            ) from None

    def holds(self, record: dict[str, Any]) -> bool:
        return not _INTERPRETER._is_false(self.search(record))


class _Interpreter(TreeInterpreter):
    """A table's cells are all text. They are read so that a record and its row give one result."""

    def visit_field(self, node: Node, value: Any) -> Any:
        found = as_json(value.get(node["value"])) if isinstance(value, dict) else None
        return unpacked(found)

    def visit_subexpression(self, node: Node, value: Any) -> Any:
        # A column, or a key of a flattened record, may itself have dots.
        if node["value"] and (whole := self.visit_field(node, value)) is not None:
            return whole
        return super().visit_subexpression(node, value)

    def visit_not_expression(self, node: Node, value: Any) -> bool:
        return self._is_false(self.visit(node["children"][0], value))

    def visit_comparator(self, node: Node, value: Any) -> Any:
        first, second = node["children"]
        left, right = self.visit(first, value), self.visit(second, value)
        if type(left) is not type(right):
            left, right = _like(left, right), _like(right, left)
        try:
            return self.COMPARATOR_FUNC[node["value"]](left, right)
        except TypeError:
            return None

    def _is_false(self, value: Any) -> bool:
        return not _like(value, True) or value in PLACEHOLDERS


class _Functions(Functions):
    @signature({"types": ["array", "string"]}, {"types": []})
    def _func_contains(self, subject: Any, search: Any) -> bool:
        if isinstance(subject, str):
            return search in subject
        return any(_like(each, search) == _like(search, each) for each in subject)


def _like(value: Any, other: Any) -> Any:
    """A text as the truth value or the number that it spells, if the `other` is one."""
    if value is None and other == "":
        return ""  # An empty cell is read as null.
    if isinstance(other, bool):
        if isinstance(value, str):
            return _TRUTH.get(value.lower(), value)
        return bool(value) if value in (0, 1) else value
    if isinstance(value, str) and isinstance(other, int | float):
        if _THOUSANDS.fullmatch(value):
            raise _UnclearNumberError
        with suppress(ValueError):
            return int(value) if value.isdecimal() else float(value.replace(",", "."))
    return value


_INTERPRETER = _Interpreter(jmespath.Options(custom_functions=_Functions()))


def _negating_whole_paths(node: Node) -> Node:
    """JMESPath reads `!user.id` as `(!user).id`, which is null for every record."""
    if not isinstance(node, dict):
        return node
    children = list(map(_negating_whole_paths, node["children"]))
    if node["type"] in _CHAINS - {"pipe"} and children[0]["type"] == "not_expression":
        path = node | {"children": children[0]["children"] + children[1:]}
        return children[0] | {"children": [path]}
    return node | {"children": children}


def _dotted(node: Node) -> str | None:
    """A subexpression's keys joined by dots, if it is nothing but keys."""
    keys = [child["value"] for child in node["children"] if child["type"] == "field"]
    return ".".join(keys) if len(keys) == len(node["children"]) else None


def _check(node: Node) -> None:
    """Mistakes that the library would find only in a record, or never."""
    name = node.get("value")
    if node["type"] == "function_expression":
        if not (function := Functions.FUNCTION_TABLE.get(name)):
            raise ValueError(f"should be JMESPath, which has no function {name}")
        wanted, given = function["signature"], len(node["children"])
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"should give {name} {len(wanted)} arguments, not {given}")
    if node["type"] == "comparator" and (last := node["children"][1])["type"] == "field":
        word = last["value"]
        if word in ("true", "false", "null"):
            raise ValueError(f"should have `{word}` in backticks, or it names a field")
        raise ValueError(f"should have '{word}' in single quotes, or @.{word} for a field")


def _children(node: Node) -> list[Node]:
    return [child for child in node["children"] if isinstance(child, dict)]


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _nodes(child)


def _is_plain(fields: list[Node]) -> bool:
    """Whether a plain path could name these keys."""
    return all(field["value"].isidentifier() for field in fields)


def _keys(node: Node) -> Iterator[str]:
    """The keys of the record that it reads, with an empty one for the record as a whole."""
    children = _children(node)
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] in ("current", "identity"):
        yield ""
    elif node["type"] == "subexpression" and (name := _dotted(node)) and _is_plain(children):
        yield name
    elif node["type"] == "subexpression" and children[0]["type"] == "current":
        yield from _keys(children[1])
    elif node["type"] != "expref":
        for child in children[:1] if node["type"] in _CHAINS else children:
            yield from _keys(child)
