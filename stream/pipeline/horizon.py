"""How far back the store reaches, and whether a window lies wholly within what it has."""

from stream.pipeline.progress import Progress
from stream.pipeline.window import Window, rfc3339

# A flag left out of one start must not cost the history, so a shorter window waits this long.
_SECONDS_TO_RECONSIDER = 7 * 86_400


def open_interval(progress: Progress, interval: int, grace: float) -> int | None:
    """The oldest interval not closed. A longer --grace does not open one again."""
    current = progress.clock.open_interval(interval, grace)
    if current is None or not progress.clock.settled:
        return current
    progress.open_interval = max(current, progress.open_interval)
    return progress.open_interval


def oldest_to_keep(progress: Progress, intervals: int, now: float) -> int:
    if intervals >= progress.kept or now - progress.kept_wanted_at > _SECONDS_TO_RECONSIDER:
        progress.kept, progress.kept_wanted_at = intervals, now
    return max(progress.open_interval - progress.kept, 0)


def missing_from(window: Window, progress: Progress, expired_before: int) -> str | None:
    """What has to happen before a window with a hole in it is published, if it has one."""
    start = window.start * window.seconds
    if max(start, progress.accepted_gap) < progress.gap:
        return (
            "a backup of Redis, or a restart with --accept-gap: Redis lost counts, and Kafka "
            f"no longer holds all of the events from before {rfc3339(progress.gap)}"
        )
    if max(start, progress.accepted_gap) < expired_before:
        return (
            "`signal-stream reset` to count the topic again, or a restart with --accept-gap: "
            f"--intervals has grown, and the counts from before {rfc3339(expired_before)} are gone"
        )
    return None
