"""Refresh: from the counts in Redis to lists on the output topic, as intervals close."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from stream.broker.publisher import Published, Publisher
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.events.limits import MAX_SECONDS_AHEAD
from stream.roles.refresh.compute import Computer, open_computer
from stream.roles.refresh.publish import ListPublisher
from stream.roles.refresh.view import ViewUpdater
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.format import open_store
from stream.store.lease import Lease, read_progress
from stream.store.state import State, read_state
from stream.timeline import progress as horizon
from stream.timeline.clock import WallClock
from stream.timeline.progress import Progress
from stream.timeline.schedule import Activity, Backlog, Ends, Plan, Schedule
from stream.timeline.window import Window, rfc3339

log = logging.getLogger(__name__)

# One for the process, so that it outlasts a term of office.
_WALL_CLOCK = WallClock()
_TICK = 0.2
# Ingest may be stuck because Redis is full, and sealing frees most of the memory.
_SEAL_WHEN_STUCK_FOR = 5.0


def refresh(
    store: Store, topics: Topics, stop: threading.Event, now: Callable[[], float] = _WALL_CLOCK
) -> None:
    """Wait to become the leader, then publish until `stop` is set. Safe to end at any instant."""
    with open_computer(store) as computer:
        _lead(store, topics, computer, stop, now)


def _lead(
    store: Store,
    topics: Topics,
    computer: Computer,
    stop: threading.Event,
    now: Callable[[], float],
) -> None:
    lease = Lease(store)
    while not lease.take():
        if stop.wait(store.settings.lease / 10):
            return
    with lease.kept(), closing(Publisher(topics)) as publisher:
        # Only now is every earlier leader fenced, and the lease shows that no later one has been.
        lease.confirm()
        open_store(store)
        publishing = ListPublisher(store.settings, publisher, ViewUpdater(store, topics, lease))
        leader = Leader(store, topics, lease, computer, publishing, now)
        log.info("This copy is the leader")
        while not stop.is_set():
            if not leader.tick():
                stop.wait(_TICK)


class Leader:
    """One term of office. After any error, discard it."""

    def __init__(
        self,
        store: Store,
        topics: Topics,
        lease: Lease,
        computer: Computer,
        publishing: ListPublisher,
        now: Callable[[], float],
    ) -> None:
        self._store, self._topics, self._lease, self._now = store, topics, lease, now
        self._settings = store.settings
        self._publishing = publishing
        saved, ends = read_progress(store), topics.input_ends()
        self._progress = reconcile(self._settings, saved, publishing.published, ends, now())
        self._schedule = Schedule(
            self._settings.every, self._settings.preview, self._progress.closed
        )
        self._computer, self._sealer = computer, computer.sealer
        self._backlog = Backlog()
        self._waiting: tuple[Plan | None, float] = None, 0
        self._moved: tuple[State | None, float] = None, 0
        self._controls_redacted = 0

    def tick(self) -> bool:
        """Move the clock, seal, and refresh if it is time. Returns whether to come back at once."""
        # 1. See how far ingest has got. The ends are asked for before the marks are read.
        asked_at, ends = self._now(), self._topics.input_ends()
        state = read_state(self._store)
        self._backlog.observe(asked_at, ends, state.reaches)
        self._progress.origin = self._progress.origin.seeing(ends, asked_at)

        # 2. Move the clock.
        open_interval = self._advance_clock(state)
        if open_interval is None:
            return False

        # 3. Seal, expire and erase, none of which waits for the backlog.
        oldest = horizon.oldest_to_keep(self._progress, self._settings.intervals, asked_at)
        # Live counts that a refresh has already covered are ones read again after a rollback.
        reread = self._schedule.covers(_activity(state))
        self._sealer.seal_due(state, oldest, everything=self._stuck(state) or reread)
        self._publishing.view.mend()

        # 4. Refresh, once all that was written before the refresh fell due has been counted.
        plan = self._schedule.due(open_interval, _activity(state), self._now())
        newly_due = plan != self._waiting[0]
        if newly_due or self._now() < self._waiting[1]:
            self._waiting = plan, self._now()
        self._progress.held_back = self._held_back(plan, state, oldest) if plan else None
        if plan and not self._progress.held_back:
            self._refresh(plan, oldest)
        elif not plan and self._schedule.covers(_activity(state)):
            self._progress.current_at = self._backlog.drained_at
        return newly_due and self._backlog.drained_at == asked_at

    def _advance_clock(self, state: State) -> int | None:
        progress, settings = self._progress, self._settings
        clock = progress.clock = progress.clock.advance(
            state.newest,
            state.total("counted"),
            drained_at=self._backlog.drained_at,
            now=self._now(),
            idle=settings.idle,
            interval=settings.interval,
        )
        progress.origin = progress.origin._replace(settled=clock.settled)
        open_interval = horizon.open_interval(progress, settings.interval, settings.grace)
        self._lease.confirm(progress)
        if (clock.time or 0) > self._now() + MAX_SECONDS_AHEAD:
            log.error(
                "The stream's time, %s, is ahead of this machine's clock. If a wrong clock put it "
                "there, `signal-stream reset` counts the topic again",
                rfc3339(clock.time or 0),
            )
        return open_interval

    def _stuck(self, state: State) -> bool:
        if state != self._moved[0]:
            self._moved = state, self._now()
        return self._now() - max(self._moved[1], self._backlog.drained_at) > _SEAL_WHEN_STUCK_FOR

    def _held_back(self, plan: Plan, state: State, oldest: int) -> str | None:
        if self._backlog.drained_at < self._waiting[1]:
            return "ingest to read the backlog"
        progress, expired_before = self._progress, state.expired_before * self._settings.interval
        progress.gap = max(progress.gap, state.gap(rebuilt=progress.rebuilt))
        if self._settings.accept_gap:
            progress.accepted_gap = max(progress.accepted_gap, progress.gap, expired_before)
        reason = horizon.missing_from(self._window(plan), progress, expired_before)
        if reason:
            log.error("Publishing waits for %s", reason)
            self._redact(state, oldest)
        return reason

    def _redact(self, state: State, oldest: int) -> None:
        """The wait for a gap can be long, and erasure must not share it."""
        if state.total("control") != self._controls_redacted:
            self._controls_redacted = state.total("control")
            erasures = self._sealer.seal_all(oldest).erasures
            self._progress.revision += 1
            self._lease.confirm(self._progress)
            self._publishing.redact(self._topics, erasures, self._progress)

    def _refresh(self, plan: Plan, oldest: int) -> None:
        """Safe to repeat after a crash at any step."""
        started, window, progress = self._now(), self._window(plan), self._progress
        stages, began = {}, time.perf_counter()
        snapshot = self._sealer.seal_all(oldest)
        if not snapshot.state.reaches(self._backlog.ends):
            raise UnavailableError("Redis lost recent writes during a refresh.")
        if self._publishing.is_new(plan, window, snapshot):
            stages["seal"] = time.perf_counter() - began
            progress.revision += 1
            self._lease.confirm(progress)
            computed = self._computer.compute(snapshot, window, stages)
            progress.last = self._publishing.publish(
                plan, window, progress, computed, snapshot.erasures, stages
            )
        open_events = max(snapshot.state.newest, default=0) >= window.end * window.seconds
        activity = _activity(snapshot.state)
        self._schedule.done(
            plan, activity, open_events=open_events, started=started, now=self._now()
        )
        progress.refreshed_at = self._now()
        progress.closed, self._waiting = self._schedule.closed, (None, 0)
        self._lease.confirm(progress)

    def _window(self, plan: Plan) -> Window:
        return Window(plan.end, self._settings.intervals, self._settings.interval)


def _activity(state: State) -> Activity:
    return Activity(state.total("counted"), state.total("control"))


def reconcile(
    settings: Settings, saved: Progress, published: Published, ends: Ends, now: float
) -> Progress:
    progress = saved.model_copy()
    progress.revision = max(saved.revision or published.offsets, published.revision)
    if saved.revision >= published.revision or not published.newest:
        return progress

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
