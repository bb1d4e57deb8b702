"""The leader's copy of the serving view, and bringing Redis up to it."""

import secrets
from collections import defaultdict
from itertools import chain

from stream.errors import UnavailableError
from stream.store.connection import Store
from stream.store.lease import Lease
from stream.store.view import PageId


class ViewWriter:
    """One leader's writes. Each gives a shard a new stamp, and the next write expects it."""

    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self._pages: dict[PageId, bytes] = {}
        self._changed: set[PageId] = set()
        self._stamps: dict[int, bytes] = {}

    @property
    def size(self) -> int:
        return sum(map(len, self._pages.values()))

    def get(self, place: PageId) -> bytes:
        return self._pages.get(place, b"")

    def put(self, place: PageId, page: bytes) -> None:
        """An empty page deletes."""
        if page != self.get(place):
            self._changed.add(place)
            self._pages[place] = page
            if not page:
                del self._pages[place]

    def clear(self) -> None:
        """The next flush replaces the whole of each shard, so readers see no empty view."""
        self._pages, self._changed, self._stamps = {}, set(), {}

    def flush(self) -> None:
        """Write what has changed, and the whole of each shard that is not as this writer left it.

        The lease is confirmed between reading the stamps and writing under them. So a leader that
        is frozen at any point finds either its lease gone or its successor's stamps in place.
        """
        store = self._store
        with store.redis() as client:
            pipeline = client.pipeline(transaction=False)
            for shard in store.shards:
                pipeline.hget(store.key(shard, "view"), "stamp")
            seen = [stamp or b"" for stamp in pipeline.execute()]
        foreign = {shard for shard in store.shards if seen[shard] != self._stamps.get(shard)}
        if not foreign and not self._changed:
            return
        self._lease.confirm()

        due: dict[int, list[tuple[str, bytes]]] = defaultdict(list, {s: [] for s in foreign})
        for place in self._changed | self._pages.keys():
            shard = place.shard(len(store.shards))
            if shard in foreign or place in self._changed:
                due[shard].append((place.field, self.get(place)))
        # A call for each shard, so that Redis answers readers in between.
        for shard, pages in due.items():
            stamp = secrets.token_hex(8).encode()
            arguments = [seen[shard], stamp, int(shard in foreign), *chain.from_iterable(pages)]
            if not store.run("view", [store.key(shard, "view")], arguments):
                raise UnavailableError(
                    f"Shard {shard} in Redis changed while its view was written."
                )
            self._stamps[shard] = stamp
        self._changed.clear()
