"""Keeping a forgotten user's dead letters from whoever lists them."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from pydantic_core import from_json

from stream.broker.dead_letters import Letter
from stream.events.digests import user_digest

_VALUE = rb'"(?:[^"\\]|\\.)*+"|-?\d++'
_USER = re.compile(rb'"user"\s*+:\s*+(%b)' % _VALUE)
_ANY = re.compile(rb"(%b)(\s*+:)?" % _VALUE)


def blanked(letter: Letter, forgotten: Container[int]) -> Letter:
    """The letter, with no key and no value if it is of a user whose digest is in `forgotten`."""
    return letter._replace(key=None, value=b"") if is_of(letter, forgotten) else letter


def is_of(letter: Letter, users: Container[int]) -> bool:
    return any(user_digest(name) in users for name in _possible_users(letter))


def _possible_users(letter: Letter) -> Iterator[str]:
    """The key and the `user`. In a post or a mapped record, any value could be the user.

    The record need not be valid JSON.
    """
    yield (letter.key or b"").decode(errors="replace")
    values = _USER.findall(letter.value) or (
        value for value, is_name in _ANY.findall(letter.value) if not is_name
    )
    for written in set(values):
        with suppress(ValueError):
            yield str(from_json(written))
