"""What one leader leaves for the next, and for `status`."""

from typing import NamedTuple

from pydantic import BaseModel

from stream.pipeline.backlog import Ends
from stream.pipeline.clock import Clock


class Origin(NamedTuple):
    """Which input the counts are from, and so whether a lost Redis can be rebuilt from it."""

    topic_ids: str = ""
    # When an input topic was last made again. Earlier records are in Redis alone.
    replaced_at: int = 0
    # Whether the clock was, so that the window can be trusted.
    settled: bool = False

    def seeing(self, ends: Ends, now: float) -> "Origin":
        # Shortened, since every list carries them.
        current = {end.topic_id[:8] for end in ends.values()}
        replaced = not current.issuperset(self.topic_ids.split())
        return Origin(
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
    origin: Origin = Origin()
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
    # What a refresh that is due is waiting for.
    held_back: str | None = None
