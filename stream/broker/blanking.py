"""Keeping a forgotten user's dead letters from whoever lists them."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from pydantic_core import from_json

from stream.broker.dead_letters import Letter
from stream.broker.letter_index import in_general
from stream.events.digests import user_digest

_VALUE = rb'"(?:[^"\\]|\\.)*+"|-?\d++'
_USER = re.compile(rb'"user"\s*+:\s*+(%b)' % _VALUE)
_ANY = re.compile(rb"(%b)(\s*+:)?" % _VALUE)


def blanked(letter: Letter, forgotten: Container[int]) -> Letter:
    """The letter, with none of its record if it is of a user whose digest is in `forgotten`."""
    if not is_of(letter, forgotten):
        return letter
    return letter._replace(key=None, value=b"", reason=in_general(letter.reason))


def is_of(letter: Letter, users: Container[int]) -> bool:
    return any(user_digest(name) in users for name in _possible_users(letter))


def stated_users(letter: Letter) -> Iterator[str]:
    """The record's `user`. It need not be valid JSON."""
    return _texts(_USER.findall(letter.value))


def _possible_users(letter: Letter) -> Iterator[str]:
    """In a post or a mapped record, any value could be the user."""
    yield (letter.key or b"").decode(errors="replace")
    yield from list(stated_users(letter)) or _texts(
        value for value, is_name in _ANY.findall(letter.value) if not is_name
    )


def _texts(values: Iterable[bytes]) -> Iterator[str]:
    for written in set(values):
        with suppress(ValueError):
            yield str(from_json(written))
