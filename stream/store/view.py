"""The serving view: its compressed pages, and reading them.

A page is small enough to unpack for one request, and large enough to compress to a quarter. Nothing
is cached, so what leaves Redis leaves every answer.
"""

from collections.abc import Mapping, Sequence
from compression import zstd
from itertools import chain
from typing import Literal, NamedTuple

from pydantic import BaseModel
from xxhash import xxh3_64_intdigest

from stream.events.digests import SEPARATOR
from stream.store.connection import Store

# What is kept for each user, as the topics key it.
ViewTable = Literal["similar", "handles"]

PAGES_A_TABLE = 4096


class PageId(NamedTuple):
    """Where a page is. Its number decides the shard, so that pages spread evenly."""

    name: str
    number: int = 0

    def shard(self, shards: int) -> int:
        return self.number % shards

    @property
    def field(self) -> str:
        return f"{self.name}:{self.number}"


def page_number(user: bytes) -> int:
    return xxh3_64_intdigest(user) % PAGES_A_TABLE


def pack(entries: Mapping[bytes, bytes]) -> bytes:
    """Keys and values are UTF-8 text. No entries give no bytes."""
    text = SEPARATOR.join(chain.from_iterable(entries.items()))
    return zstd.compress(text, 1) if entries else b""


def unpack(page: bytes | None, *, holding: bytes = b"") -> dict[bytes, bytes]:
    """A page that is not `holding` those bytes anywhere gives nothing, and takes far less time."""
    text = zstd.decompress(page) if page else b""
    parts = text.split(SEPARATOR) if text and holding in text else []
    return dict(zip(parts[::2], parts[1::2], strict=True))


FITTED = PageId("fitted")


class Fitted(BaseModel):
    """What the last refresh has for live answers. Every filled view has it."""

    weights: list[list[float]] = []  # the ranker's; none if there were no items
    catalogued: bool = False  # whether there was a catalogue

    @property
    def page(self) -> bytes:
        return pack({b"": self.model_dump_json().encode()})


def read_entries(store: Store, table: ViewTable, users: Sequence[str]) -> dict[str, bytes]:
    """What a table holds for those of the users that it knows."""
    pages = read_pages(store, [PageId(table, page_number(user.encode())) for user in users])
    entries = (unpack(page).get(user.encode()) for user, page in zip(users, pages, strict=True))
    return {user: entry for user, entry in zip(users, entries, strict=True) if entry}


def read_fitted(store: Store) -> Fitted | None:
    (page,) = read_pages(store, [FITTED])
    return Fitted.model_validate_json(unpack(page)[b""]) if page else None


def read_pages(store: Store, places: Sequence[PageId]) -> list[bytes | None]:
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for place in places:
            pipeline.hget(store.key(place.shard(len(store.shards)), "view"), place.field)
        return list(pipeline.execute())
