"""Keeping a forgotten user's dead letters from whoever lists them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from pydantic_core import from_json

from stream.broker.dead_letters import Letter
from stream.broker.letter_index import in_general
from stream.events.digests import user_digest
from stream.settings import Settings

# A text that is cut short matches too. Else each escaped quote in it would start a new scan.
_VALUE = rb'"(?:[^"\\]++|\\(?s:.))*+"?|-?\d++'
_USER = re.compile(rb'"user"\s*+:\s*+(%b)' % _VALUE)
# A schema registry's framing, with no JSON object in it.
_BINARY = re.compile(rb'\0.{4}(?!\s*\{\s*")', re.DOTALL)
_ANY = re.compile(rb"(%b)(\s*+:)?" % _VALUE)


def blanked(letter: Letter, forgotten: Collection[int], settings: Settings) -> Letter:
    """The letter, with none of its record if it is of a user whose digest is in `forgotten`."""
    if not is_of(letter, forgotten, settings):
        return letter
    return letter._replace(key=None, value=b"", reason=in_general(letter.reason))


def is_of(letter: Letter, users: Collection[int], settings: Settings) -> bool:
    """Whether it may be of one of the users."""
    if is_binary(letter) or not users:
        return bool(users)
    return any(user_digest(name) in users for name in possible_users(letter, settings))


def is_binary(letter: Letter) -> bool:
    """Nothing but its schema shows whose a record of Avro or Protobuf is."""
    return _BINARY.match(letter.value) is not None


def is_ours(letter: Letter, settings: Settings) -> bool:
    """Whether its record is from a topic of the service's own, and so is not mapped."""
    return letter.topic in (settings.events, settings.posts)


def possible_users(letter: Letter, settings: Settings) -> Iterator[str]:
    """In a platform's post or a mapped record, any value could be the user, whatever its name."""
    yield (letter.key or b"").decode(errors="replace")
    # The record need not be valid JSON.
    stated = _USER.findall(letter.value) if is_ours(letter, settings) else []
    yield from _texts(stated)
    for text in () if stated else _values(letter.value):
        yield text
        # A mapping's path can lead into a text that holds JSON.
        if text.lstrip().startswith(("{", "[")):
            yield from _values(text.encode())


def _values(record: bytes) -> Iterator[str]:
    return _texts(text for text, is_key in _ANY.findall(record) if not is_key)


def _texts(values: Iterable[bytes]) -> Iterator[str]:
    for written in set(values):
        with suppress(ValueError):
            yield str(from_json(written, allow_partial="trailing-strings"))
