"""The leader's loop: follow ingest, move the watermark, seal, and refresh when that is due."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

from stream.broker.controls import ControlWriter
from stream.broker.deadlines import Upkeep
from stream.broker.publisher import Publisher
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.events.controls import Marker
from stream.events.limits import MAX_SECONDS_AHEAD
from stream.monitoring.heartbeat import Heartbeat
from stream.pipeline.backend import Backend
from stream.pipeline.catalogue import hiding_withdrawn
from stream.roles.refresh.catalogue import WatchedCatalogue
from stream.roles.refresh.compute import compute_snapshot, open_backend
from stream.roles.refresh.publish import ListPublisher
from stream.roles.refresh.redact import AppliedErasures, Redaction
from stream.roles.refresh.takeover import reconcile
from stream.roles.refresh.view import ViewUpdater
from stream.runtime import timed
from stream.store.connection import Store
from stream.store.format import open_store
from stream.store.lease import Lease, read_progress
from stream.store.sealing import Sealer, Snapshot
from stream.store.state import State, read_state
from stream.timeline.clock import WallClock
from stream.timeline.expiry import Totals
from stream.timeline.schedule import Activity, Backlog, Held, Plan, RedactionSchedule, Schedule
from stream.timeline.window import Window, rfc3339
from stream.timeline.witnesses import Evidence

log = logging.getLogger(__name__)

# One for the process, so that it remembers a jump through any number of restarts of the role.
_WALL_CLOCK = WallClock()
_TICK = 0.2
# Ingest may be stuck because Redis is full, and sealing frees most of the memory.
_SEAL_WHEN_STUCK_FOR = 5.0


def refresh(
    store: Store,
    topics: Topics,
    stop: threading.Event,
    heartbeat: Heartbeat,
    now: Callable[[], float] = _WALL_CLOCK,
) -> None:
    """Wait to become the leader, then publish until `stop` is set. Safe to end at any instant."""
    lease = Lease(store)
    with open_backend(store.settings) as backend:
        while not lease.take():
            heartbeat.beat()
            if stop.wait(store.settings.lease / 10):
                return
        with (
            lease.kept(),
            closing(Publisher(topics)) as publisher,
            closing(ControlWriter(store.settings)) as controls,
            closing(WatchedCatalogue(topics)) as catalogue,
        ):
            # Only now is every earlier leader fenced, and the lease shows that no later one is.
            lease.confirm()
            open_store(store)
            leader = Leader(store, topics, lease, backend, publisher, controls, catalogue, now)
            upkeep = Upkeep(topics, publisher.roll)
            log.info("This copy is the leader")
            while not stop.is_set():
                heartbeat.beat()
                upkeep.tick()
                if not leader.tick():
                    stop.wait(_TICK)


class Leader:
    """State held while this process is the leader. After any error, discard it."""

    def __init__(
        self,
        store: Store,
        topics: Topics,
        lease: Lease,
        backend: Backend,
        publisher: Publisher,
        controls: ControlWriter,
        catalogue: WatchedCatalogue,
        now: Callable[[], float],
    ) -> None:
        self._store, self._topics, self._lease, self._now = store, topics, lease, now
        self._settings = settings = store.settings
        self._backend, self._controls, self._catalogue = backend, controls, catalogue
        self._sealer = Sealer(store, keep_blocks=not settings.ray, save=self._save_markers)
        view = ViewUpdater(store, topics, lease, backend)
        self._publisher = ListPublisher(topics, publisher, backend, view)
        saved, ends = read_progress(store), topics.input_ends()
        self._progress = reconcile(settings, saved, self._publisher.published, ends, now())
        if saved.revision < self._publisher.published.revision:
            view.revert_to_topic()
        self._schedule = Schedule(
            settings.every, settings.rest, settings.preview, self._progress.closed
        )
        self._backlog = Backlog()
        self._due, self._counted = Held[Plan | None](), Held[State]()
        self._published_from: object = None
        self._applied, self._has_controls = AppliedErasures(self._progress), False
        self._redactions = RedactionSchedule(settings.rest, self._progress.last is not None)

    def tick(self) -> bool:
        """One turn of the loop. Returns whether to come back at once."""
        # 1. See how far ingest has got, and read the catalogue to its end.
        asked_at = self._now()
        state = self._observe(asked_at)
        self._progress.catalogue = self._catalogue.catch_up()

        # 2. Move the watermark.
        self._advance_clock(state)
        open_interval = self._progress.oldest_open(self._settings.interval, self._settings.grace)
        if open_interval is None:
            return False

        # 3. Seal, expire and erase, none of which waits for the backlog.
        self._progress.keep(self._settings.intervals, asked_at)
        self._seal(state)

        # 4. Refresh, once all that was written before the refresh fell due has been counted.
        plan = self._schedule.due(open_interval, self._activity(state), self._now())
        newly_due = self._due.set(plan, self._now())
        self._progress.due_since = self._due.since if plan else None
        if plan is None:
            self._rest(state)
        elif self._backlog.drained_at < self._due.since:
            self._wait_for_backlog(plan, state)
        else:
            self._refresh_if_whole(plan, state)
        return newly_due and self._backlog.drained_at == asked_at

    def _observe(self, asked_at: float) -> State:
        topics, settings = self._topics, self._settings
        # The ends are asked for before the marks are read, so marks at the ends mean no backlog.
        ends = topics.ends_of(topics.describe_all([*settings.inputs, settings.controls]).values())
        state = read_state(self._store)
        self._backlog.observe(asked_at, ends, state.reaches)
        inputs = {p: end for p, end in ends.items() if p.topic in settings.inputs}
        controls = {p: end for p, end in ends.items() if p.topic == settings.controls}
        self._has_controls = state.reaches(controls)
        self._progress.origin = self._progress.origin.seeing(inputs, asked_at)
        totals = Totals(state.total("counted"), state.total("expired"))
        self._progress.usual = totals.usual(self._progress.usual)
        self._counted.set(state, self._now())
        return state

    def _advance_clock(self, state: State) -> None:
        settings = self._settings
        clock = self._progress.clock.advance(
            Evidence(state.newest, settings.interval, settings.intervals),
            drained_at=self._backlog.drained_at,
            now=self._now(),
            idle=settings.idle,
        )
        self._progress.set_clock(clock, settings.interval, settings.grace)
        self._lease.confirm(self._progress)
        if (clock.time or 0) > self._now() + MAX_SECONDS_AHEAD:
            log.error(
                "The stream's time, %s, is ahead of this machine's clock. If a wrong clock put it "
                "there, `signal-stream reset` counts the topic again",
                rfc3339(clock.time or 0),
            )

    def _seal(self, state: State) -> None:
        still_for = self._now() - max(self._counted.since, self._backlog.drained_at)
        # Live counts that a refresh has already covered are ones read again after a rollback.
        covered = self._schedule.covers(self._activity(state))
        everything = covered or still_for > _SEAL_WHEN_STUCK_FOR
        self._sealer.seal_due(state, self._progress.oldest_kept, everything=everything)
        self._publisher.view.mend()

    def _save_markers(self, markers: list[Marker]) -> None:
        """They reach the store through ingest, so a refresh that was due has to wait again."""
        self._controls.save(markers)
        self._due.set(None, self._now())

    def _rest(self, state: State) -> None:
        self._progress.held_back = None
        if self._schedule.covers(self._activity(state)):
            self._progress.current_at = self._backlog.drained_at

    def _wait_for_backlog(self, plan: Plan, state: State) -> None:
        """That can take hours, in a rebuild or while a schema registry is away."""
        self._progress.held_back = "ingest to read the backlog"
        controls, settings = self._activity(state).controls, self._settings
        if self._has_controls and self._redactions.overdue(controls, self._now()):
            if self._applied.are((snapshot := self._seal_all()).erasures):
                self._note_erased(snapshot)
            else:
                self._redact(Window(plan.end, settings.intervals, settings.interval))

    def _refresh_if_whole(self, plan: Plan, state: State) -> None:
        """Refresh, unless counts are missing from the window."""
        progress, settings = self._progress, self._settings
        window = Window(plan.end, settings.intervals, settings.interval)
        gap = state.gap(rebuilt=progress.rebuilt)
        expired_before = state.expired_before * settings.interval
        progress.note_gap(gap, expired_before, accept=settings.accept_gap)
        progress.held_back = progress.missing_from(window, expired_before)
        if progress.held_back:
            log.error("Publishing waits for %s", progress.held_back)
            if self._redactions.due(self._activity(state).controls, self._now()):
                self._redact(window)
        else:
            self._refresh(plan, window)

    def _redact(self, window: Window) -> None:
        """A refresh can wait for long, and erasure must not share that."""
        started, snapshot, self._published_from = self._now(), self._seal_all(), None
        forgotten = self._applied.newly_forgotten(snapshot.erasures)
        redaction = Redaction.read(
            self._settings, self._sealer, snapshot, window, self._catalogue.table, forgotten
        )
        self._begin_revision()
        self._publisher.redact(redaction, self._progress)
        self._note_erased(snapshot)
        self._redactions.done(started=started, now=self._now())

    def _note_erased(self, snapshot: Snapshot) -> None:
        self._applied.note(snapshot.erasures)
        self._redactions.cover(self._activity(snapshot.state).controls)

    def _refresh(self, plan: Plan, window: Window) -> None:
        """Publish the lists for a window. Safe to repeat after a crash at any step."""
        started, progress, stages = self._now(), self._progress, dict[str, float]()
        with timed(stages, "seal"):
            snapshot = self._seal_all()
        if not snapshot.state.reaches(self._backlog.ends):
            raise UnavailableError("Redis lost recent writes during a refresh.")
        if self._due.value is None:
            return

        inputs = window, snapshot.entries(window), snapshot.erasures, self._catalogue.changes
        if plan.closing or inputs != self._published_from:
            self._begin_revision()
            compute = partial(
                compute_snapshot,
                self._settings,
                self._backend,
                self._sealer,
                snapshot,
                self._catalogue.table,
                window,
                stages,
            )
            progress.last = self._publisher.publish(
                plan, window, progress, compute, snapshot.erasures, stages
            )
            self._published_from = inputs
        self._finish(plan, window, snapshot, started)

    def _begin_revision(self) -> None:
        self._progress.revision += 1
        self._progress.erased = None  # until all of it is published
        self._lease.confirm(self._progress)

    def _finish(self, plan: Plan, window: Window, snapshot: Snapshot, started: float) -> None:
        state, now = snapshot.state, self._now()
        open_events = any(one.time >= window.end * window.seconds for one in state.newest)
        self._schedule.done(
            plan, self._activity(state), open_events=open_events, started=started, now=now
        )
        self._note_erased(snapshot)
        self._progress.refreshed_at, self._progress.closed = now, self._schedule.closed
        self._progress.due_since, self._progress.next_refresh_at = None, self._schedule.next_at
        self._due.set(None, now)
        self._lease.confirm(self._progress)

    def _activity(self, state: State) -> Activity:
        controls = state.total("forgets") + state.total("hides") + self._catalogue.withdrawals
        return Activity(state.total("counted"), controls, self._catalogue.changes)

    def _seal_all(self) -> Snapshot:
        """Withdrawn items are among its hidden ones."""
        snapshot = self._sealer.seal_all(self._progress.oldest_kept)
        erasures = hiding_withdrawn(snapshot.erasures, self._catalogue.table)
        return replace(snapshot, erasures=erasures)
