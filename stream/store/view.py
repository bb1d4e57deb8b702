"""The serving view: its compressed pages, and reading them.

A page is small enough to unpack for one request, and large enough to compress to a quarter. Nothing
is cached, so what leaves Redis leaves every answer.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from compression import zstd
from itertools import chain
from typing import Literal, NamedTuple

from pydantic import BaseModel
from xxhash import xxh3_64_intdigest

from stream.events.digests import SEPARATOR
from stream.store.connection import Store

# What is kept for each user, as the topics key it.
ViewTable = Literal["similar", "recommendations", "handles"]

_PAGES_A_TABLE = 4096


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
    return xxh3_64_intdigest(user) % _PAGES_A_TABLE


def pack(entries: Mapping[bytes, bytes]) -> bytes:
    """Keys and values are UTF-8 text. No entries give no bytes."""
    text = SEPARATOR.join(chain.from_iterable(entries.items()))
    return zstd.compress(text, 1) if entries else b""


def unpack(page: bytes | None) -> dict[bytes, bytes]:
    parts = zstd.decompress(page).split(SEPARATOR) if page else []
    return dict(zip(parts[::2], parts[1::2], strict=True))


TRENDING = PageId("trending")
# The first key of each page of the user index.
_CONTENTS = PageId("contents")
_INDEX = "index"
_KEYS_A_PAGE = 512


class TrendingConcept(BaseModel):
    concept: str
    users: int
    users_by_interval: list[int]


class TrendingItem(BaseModel):
    item: str
    title: str | None
    users: int


class Trending(BaseModel):
    """What the most users mentioned in the window's last seven intervals."""

    window_end: str
    final: bool
    revision: int
    concepts: list[TrendingConcept]
    items: list[TrendingItem]


def read_entries(store: Store, table: ViewTable, users: Sequence[str]) -> dict[str, bytes]:
    """What a table holds for those of the users that it knows."""
    pages = _read(store, [PageId(table, page_number(user.encode())) for user in users])
    entries = (unpack(page).get(user.encode()) for user, page in zip(users, pages, strict=True))
    return {user: entry for user, entry in zip(users, entries, strict=True) if entry}


def read_trending(store: Store) -> Trending | None:
    (page,) = _read(store, [TRENDING])
    return Trending.model_validate_json(unpack(page)[b""]) if page else None


def search_users(store: Store, prefix: str, limit: int) -> list[str]:
    """The users whose id or handle begins with `prefix`, in any case."""
    start = prefix.casefold().encode()
    found: dict[str, None] = {}
    for key, user in _index_from(store, start):
        if len(found) == limit or not key.startswith(start):
            break
        found[user.decode()] = None
    return list(found)


def trending_page(trending: Trending) -> bytes:
    return pack({b"": trending.model_dump_json().encode()})


def index_pages(users: Iterable[str], handles: Mapping[str, str]) -> dict[PageId, bytes]:
    """The pages that `search_users` reads: the users in the order of their ids and handles."""
    # The user ends the key, because several can have the same handle or differ only in case.
    entries = sorted(
        (f"{name.casefold()}\0{user}".encode(), user.encode())
        for user in users
        for name in ((user, handles[user]) if user in handles else (user,))
    )
    runs = [entries[at : at + _KEYS_A_PAGE] for at in range(0, len(entries), _KEYS_A_PAGE)]
    pages = {PageId(_INDEX, number): pack(dict(run)) for number, run in enumerate(runs)}
    return pages | {_CONTENTS: pack({run[0][0]: b"" for run in runs})}


def _index_from(store: Store, start: bytes) -> Iterator[tuple[bytes, bytes]]:
    firsts = list(unpack(*_read(store, [_CONTENTS])))
    for number in range(max(bisect_right(firsts, start) - 1, 0), len(firsts)):
        entries = unpack(*_read(store, [PageId(_INDEX, number)]))
        yield from (entry for entry in entries.items() if entry[0] >= start)


def _read(store: Store, places: Sequence[PageId]) -> list[bytes | None]:
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for place in places:
            pipeline.hget(store.key(place.shard(len(store.shards)), "view"), place.field)
        return list(pipeline.execute())
