"""The pages of the serving view: a few keys with their values, compressed together.

A page is small enough to unpack for one request, and large enough to compress to a quarter.
"""

from collections.abc import Mapping
from itertools import chain
from typing import Literal, NamedTuple

import zstandard
from xxhash import xxh3_64_intdigest

from stream.events.digests import SEPARATOR

# What is kept for each user, as the topics key it.
Book = Literal["similar", "recommendations", "handles"]

_PAGES_A_BOOK = 4096


class Place(NamedTuple):
    """Where a page is. Its number decides the shard, so that pages spread evenly."""

    name: str
    number: int = 0

    def shard(self, shards: int) -> int:
        return self.number % shards

    @property
    def field(self) -> str:
        return f"{self.name}:{self.number}"


def page_number(user: bytes) -> int:
    return xxh3_64_intdigest(user) % _PAGES_A_BOOK


def pack(entries: Mapping[bytes, bytes]) -> bytes:
    """Keys and values are UTF-8 text. No entries give no bytes."""
    text = SEPARATOR.join(chain.from_iterable(entries.items()))
    return zstandard.compress(text, 1) if entries else b""


def unpack(page: bytes | None) -> dict[bytes, bytes]:
    parts = zstandard.decompress(page).split(SEPARATOR) if page else []
    return dict(zip(parts[::2], parts[1::2], strict=True))
