"""Where a new leader starts from: the progress in Redis, or the topics' if Redis is behind them."""

from stream.broker.publisher import Published
from stream.settings import Settings
from stream.timeline.progress import Progress
from stream.timeline.schedule import Ends


def reconcile(
    settings: Settings, saved: Progress, published: Published, ends: Ends, now: float
) -> Progress:
    progress = saved.model_copy()
    progress.revision = max(saved.revision or published.offsets, published.revision)
    if saved.revision >= published.revision or not published.newest:
        return progress

    progress.erased = None
    end, final, origin = published.newest
    closed = int(end // settings.interval) - (not final)
    # A preview follows a finished close. A final list may be from an interrupted one.
    progress.closed = None if final else closed
    if origin.settled:
        progress.open_interval = max(saved.open_interval, closed)
        progress.clock = saved.clock.at_least(min(closed * settings.interval + settings.grace, now))
    progress.rebuilt = saved.rebuilt or not saved.revision
    progress.origin = origin.seeing(ends, now)
    if progress.origin.replaced_at > saved.origin.replaced_at:
        progress.gap = max(saved.gap, progress.origin.replaced_at)
    return progress
