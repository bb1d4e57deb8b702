"""Keeping a copy of every shard equal to Redis, and telling what each turn changed."""

import time

from stream.errors import UnavailableError
from stream.events.controls import Marker
from stream.live.shard import UNLOADED, Changes, ShardCopy, counts_of
from stream.pipeline.erasure import Erasures
from stream.store.connection import Store
from stream.store.following import Page, Position, read_blocks, read_pages
from stream.store.format import FORMAT, check_format
from stream.store.markers import read_markers

# Ingest restores the controls that Redis has lost. Until then, what they erased must not show.
_SECONDS_TO_MISS_A_MARKER = 30
# After this, the other sealed shards wait a turn, so that clicks and erasures need not wait.
_SECONDS_TO_RELOAD = 0.1


class Follower:
    """For one thread, though any may read `copies` and `erasures`. An error loses nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.copies = [ShardCopy() for _ in store.shards]
        self.erasures = Erasures()
        # Whether the copies have all that Redis had when the last turn began.
        self.caught_up = False
        self._reloaded = -1
        self._controls: list[bytes] = []
        self._markers: set[Marker] = set()
        self._missed_since: dict[Marker, float] = {}

    @property
    def loaded(self) -> bool:
        return all(copy.position != UNLOADED for copy in self.copies)

    def turn(self) -> Changes:
        """Read the erasures, each shard's new batches, and some of the shards that were sealed.

        After a shard's first load, the changes have each of its counts exactly once.
        """
        if check_format(self._store) != FORMAT:
            raise UnavailableError(
                "The store has format 1 until `ingest` or `refresh` upgrades it."
            )
        copies, batches, adrift, at_ends = list(self.copies), [], [], True
        pages = read_pages(self._store, {n: copy.position for n, copy in enumerate(copies)})
        self._read_erasures([page.controls for page in pages])
        for shard, page in enumerate(pages):
            reached = copies[shard].position.after(page.batches)
            if reached != page.end and not _is_on_the_way(reached, page):
                adrift.append(shard)
            elif page.batches:
                copies[shard] = copies[shard].extended(page.batches, reached)
                batches += page.batches
                at_ends &= reached == page.end

        changes, deadline = Changes(list(counts_of(batches))), time.monotonic() + _SECONDS_TO_RELOAD
        for shard in sorted(adrift, key=lambda shard: shard <= self._reloaded):
            self._reloaded = shard
            if reloaded := self._reload(shard):
                copies[shard] = reloaded[0]
                changes.extend(reloaded[1])
                adrift.remove(shard)
            if time.monotonic() > deadline:
                break
        self.copies, self.caught_up = copies, at_ends and not adrift
        return changes

    def _reload(self, shard: int) -> tuple[ShardCopy, Changes] | None:
        """None if a seal got in the way."""
        old, (first,) = self.copies[shard], read_pages(self._store, {shard: Position()})
        changed = {n: entry for n, entry in first.manifest.items() if old.manifest.get(n) != entry}
        if (blocks := read_blocks(self._store, shard, changed)) is None:
            return None
        batches, end = first.batches, first.end
        while len(batches) < end.batches:
            (page,) = read_pages(self._store, {shard: end._replace(batches=len(batches))})
            if not page.batches:
                return None
            batches += page.batches[: end.batches - len(batches)]
        sealed = {n: blocks[n] if n in changed else old.sealed[n] for n in first.manifest}
        new = ShardCopy(end, first.manifest, sealed).extended(batches, end)

        if old.position == UNLOADED:
            return new, Changes()
        # A slow seal leaves time to read all that it takes, which spares comparing large blocks.
        if old.position.checksum and (unread := end.ends_with(batches, old.position)) is not None:
            return new, Changes(list(counts_of(batches[len(batches) - unread :])))
        return new, new.since(old, self.erasures)

    def _read_erasures(self, controls: list[bytes]) -> None:
        now, missed = time.monotonic(), self._missed_since
        overdue = now - min(missed.values(), default=now) > _SECONDS_TO_MISS_A_MARKER
        if controls == self._controls and not overdue:
            return
        markers = set(read_markers(self._store))
        missed = dict.fromkeys(self._markers, now) | missed
        self._missed_since = {
            marker: since
            for marker, since in missed.items()
            if marker not in markers and now - since <= _SECONDS_TO_MISS_A_MARKER
        }
        self._controls, self._markers = controls, markers
        erasures = Erasures.from_markers(
            [*markers, *self._missed_since], self._store.settings.interval
        )
        if erasures != self.erasures:
            self.erasures = erasures


def _is_on_the_way(reached: Position, page: Page) -> bool:
    """Only at a shard's end can the checksum show that Redis has lost or replaced a batch."""
    return bool(page.batches) and reached.batches < page.end.batches
