"""Keeping a forgotten user's dead letters from whoever lists them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from pydantic_core import from_json

from stream.broker.dead_letters import Letter
from stream.broker.letter_index import in_general
from stream.events.digests import user_digest

_VALUE = rb'"(?:[^"\\]|\\.)*+"|-?\d++'
_USER = re.compile(rb'"user"\s*+:\s*+(%b)' % _VALUE)
# A schema registry's framing, with no JSON object in it.
_BINARY = re.compile(rb'\0.{4}(?!\s*\{\s*")', re.DOTALL)
_ANY = re.compile(rb"(%b)(\s*+:)?" % _VALUE)


def blanked(letter: Letter, forgotten: Collection[int]) -> Letter:
    """The letter, with none of its record if it is of a user whose digest is in `forgotten`."""
    if not is_of(letter, forgotten):
        return letter
    return letter._replace(key=None, value=b"", reason=in_general(letter.reason))


def is_of(letter: Letter, users: Collection[int]) -> bool:
    """Whether it may be of one of the users."""
    if is_binary(letter):
        return bool(users)
    return any(user_digest(name) in users for name in _possible_users(letter))


def is_binary(letter: Letter) -> bool:
    """Nothing but its schema shows whose a record of Avro or Protobuf is."""
    return _BINARY.match(letter.value) is not None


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
