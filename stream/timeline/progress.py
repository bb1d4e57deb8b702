"""What the leader saves in Redis, for the next leader and for `status`."""

from typing import NamedTuple

from pydantic import BaseModel

from stream.offsets import NO_ID
from stream.timeline.clock import Clock
from stream.timeline.expiry import Totals
from stream.timeline.schedule import Ends
from stream.timeline.window import Window, rfc3339

# A flag left out of one start must not cost the history, so a shorter window waits this long.
_SECONDS_TO_RECONSIDER = 7 * 86_400


class InputIdentity(NamedTuple):
    """Which input the counts are from, and so whether a lost Redis can be rebuilt from it."""

    topic_ids: str = ""
    # When an input topic was last made again. Earlier records are in Redis alone.
    replaced_at: int = 0
    # True once the clock has settled, so that the window can be trusted.
    settled: bool = False

    def seeing(self, ends: Ends, now: float) -> InputIdentity:
        # Shortened, since every list carries them.
        current = {end.topic_id[:8] for end in ends.values()}
        replaced = bool(set(self.topic_ids.split()) - current - {NO_ID})
        return InputIdentity(
            " ".join(sorted(current)), int(now) if replaced else self.replaced_at, self.settled
        )


class Refreshed(BaseModel):
    """A refresh that ran to its end."""

    revision: int
    window_end: str
    final: bool
    finished_at: float
    users: int
    concepts: int
    components: int
    lists: int
    recommendations: int
    tombstones: int
    stages: dict[str, float]
    # Lists sent by this refresh and all before it, as far as Redis remembers.
    lists_total: int = 0
    view_bytes: int = 0
    # With the fast search, the part of a sample's exact lists that it found.
    recall: float | None = None
    # The active intervals that a user needed to be in a list: 1 while --min-active is waived.
    min_active: int = 1


class CatalogueSize(BaseModel):
    items: int = 0
    withdrawn: int = 0
    # Items that only `enrich` describes.
    articles: int = 0
    # Bad records that no sound one has replaced, and the commonest reasons.
    rejected: int = 0
    reasons: dict[str, int] = {}


class Progress(BaseModel):
    clock: Clock = Clock()
    # The highest revision begun, which may not have reached Kafka.
    revision: int = 0
    # The end of the last window whose final lists were all published.
    closed: int | None = None
    # The furthest that a settled clock has got.
    open_interval: int = 0
    # The intervals that the store keeps, and when a leader last asked for that many.
    kept: int = 0
    kept_wanted_at: float = 0
    origin: InputIdentity = InputIdentity()
    # Whether this Redis replaces one that was lost.
    rebuilt: bool = False
    # The Unix time up to which counts may be lost for good, and how much of that was accepted.
    gap: int = 0
    accepted_gap: int = 0
    # The lists take in every record written before this wall time.
    current_at: float = 0
    # When a refresh last ended, even one that found nothing new.
    refreshed_at: float = 0
    last: Refreshed | None = None
    # A digest of the erasures that the published messages take in, if that is known.
    erased: int | None = None
    # What a refresh that is due is waiting for.
    held_back: str | None = None
    # Since when a refresh has been due, if one is, and the earliest time for one between closes.
    due_since: float | None = None
    next_refresh_at: float = 0
    # The store's totals when the events refused as too old were last no more than stragglers.
    usual: Totals = Totals()
    catalogue: CatalogueSize = CatalogueSize()

    def set_clock(self, clock: Clock, interval: int, grace: float) -> None:
        self.clock, self.origin = clock, self.origin._replace(settled=clock.settled)
        if clock.settled:
            self.open_interval = self.oldest_open(interval, grace) or 0

    def keep(self, intervals: int, now: float) -> None:
        """Ask the store to keep that many intervals."""
        if intervals >= self.kept or now - self.kept_wanted_at > _SECONDS_TO_RECONSIDER:
            self.kept, self.kept_wanted_at = intervals, now

    def note_gap(self, gap: int, expired_before: int, *, accept: bool) -> None:
        self.gap = max(self.gap, gap)
        if accept:
            self.accepted_gap = max(self.accepted_gap, self.gap, expired_before)

    @property
    def oldest_kept(self) -> int:
        return max(self.open_interval - self.kept, 0)

    def oldest_open(self, interval: int, grace: float) -> int | None:
        """The oldest interval not closed. A longer --grace does not open one again."""
        current = self.clock.open_interval(interval, grace)
        if current is None or not self.clock.settled:
            return current
        return max(current, self.open_interval)

    def missing_from(self, window: Window, expired_before: int) -> str | None:
        """What has to happen before a window with a hole in it is published, if it has one."""
        start = max(window.start * window.seconds, self.accepted_gap)
        if start < self.gap:
            return (
                "a backup of Redis, or a restart with --accept-gap: Redis lost counts, and Kafka "
                f"no longer holds all of the events from before {rfc3339(self.gap)}"
            )
        if start < expired_before:
            return (
                "`signal-stream reset` to count the topic again, or a restart with --accept-gap: "
                "--intervals has grown, and the counts from before "
                f"{rfc3339(expired_before)} are gone"
            )
        return None
