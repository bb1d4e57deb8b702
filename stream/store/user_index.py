"""The serving view's index of users by id and handle, and searching it."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched, chain, islice, takewhile
from typing import NamedTuple

from stream.store.connection import Store
from stream.store.view import PageId, pack, read_pages, unpack

# The first key of each page of the index.
_CONTENTS = PageId("contents")
_INDEX = "index"
_KEYS_A_PAGE = 512
_PAGES_AT_ONCE = 64


class _Entry(NamedTuple):
    key: bytes  # the folded id or handle, a zero byte, and the id
    user: bytes


def index_pages(users: Iterable[str], handles: Mapping[str, str]) -> dict[PageId, bytes]:
    """The users in the order of their ids and handles."""
    # The user ends the key, because several can have the same handle or differ only in case.
    entries = sorted(
        (f"{_folded(name)}\0{user}".encode(), user.encode())
        for user in users
        for name in ((user, handles[user]) if user in handles else (user,))
    )
    runs = [entries[at : at + _KEYS_A_PAGE] for at in range(0, len(entries), _KEYS_A_PAGE)]
    pages = {PageId(_INDEX, number): pack(dict(run)) for number, run in enumerate(runs)}
    return pages | {_CONTENTS: pack({run[0][0]: b"" for run in runs})}


def users_beginning(store: Store, prefix: str, limit: int, offset: int = 0) -> list[str]:
    """The users whose id or handle begins with `prefix`, in any case."""
    return _page(_beginning(store, _folded(prefix)), limit, offset)


def users_named(store: Store, typed: str) -> list[str]:
    """The users whose whole id or handle is what was typed. One with that very id comes first."""
    exact = [typed, typed.strip(), _bare(typed)]
    names = dict.fromkeys(map(_folded, exact))
    entries = chain.from_iterable(_beginning(store, f"{name}\0") for name in names)
    return sorted(_page(entries), key=lambda user: [*exact, user].index(user))


def search_users(store: Store, typed: str, limit: int, offset: int = 0) -> list[str]:
    """Whole names, then those that begin with the text, then those that have it anywhere."""
    text = _folded(_bare(typed))
    named = (_Entry(b"", user.encode()) for user in users_named(store, typed))
    return _page(chain(named, _beginning(store, text), _holding(store, text)), limit, offset)


def _bare(typed: str) -> str:
    return typed.strip().removeprefix("@")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _page(entries: Iterable[_Entry], limit: int | None = None, offset: int = 0) -> list[str]:
    """Of the distinct users. It reads no more entries than it needs."""
    found: dict[bytes, None] = {}
    for _, user in entries:
        found[user] = None
        if len(found) - offset == limit:
            break
    return [user.decode() for user in islice(found, offset, None)]


def _firsts(store: Store) -> list[bytes]:
    return list(unpack(*read_pages(store, [_CONTENTS])))


def _beginning(store: Store, text: str) -> Iterator[_Entry]:
    start, firsts = text.encode(), _firsts(store)
    numbers = range(max(bisect_right(firsts, start) - 1, 0), len(firsts))
    pages = (unpack(*read_pages(store, [PageId(_INDEX, number)])) for number in numbers)
    entries = (_Entry(*entry) for page in pages for entry in page.items() if entry[0] >= start)
    yield from takewhile(lambda entry: entry.key.startswith(start), entries)


def _holding(store: Store, text: str) -> Iterator[_Entry]:
    """A scan, which spares every refresh an index several times the size."""
    wanted = text.encode()
    for numbers in batched(range(len(_firsts(store))), _PAGES_AT_ONCE, strict=False):
        for page in read_pages(store, [PageId(_INDEX, number) for number in numbers]):
            for key, user in unpack(page, holding=wanted).items():
                if wanted in key[: -len(user) - 1]:
                    yield _Entry(key, user)
