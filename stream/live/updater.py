"""The loop that keeps a copy of `serve` current: follow Redis, feed the models, and renew them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stream.errors import StreamError
from stream.live.answers import Live, Snapshot
from stream.live.catalogue import CatalogueWatch
from stream.live.follower import Follower
from stream.live.mentions import ErasedHandles
from stream.live.models import Build, Conditions, Models
from stream.live.shard import Changes, as_table
from stream.pipeline.catalogue import hiding_withdrawn
from stream.pipeline.erasure import Erasures
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.store.state import read_newest
from stream.store.view import Fitted, read_fitted
from stream.timeline.progress import Progress
from stream.timeline.window import Window
from stream.timeline.witnesses import Evidence

log = logging.getLogger(__name__)

_TURN, _PAUSE_AFTER_A_FAULT = 0.1, 0.5
_ROWS_AT_ONCE = 1000  # requests wait for these: a few milliseconds
_QUIET_AFTER = 0.3
# After new models are made comes a rest, this many times as long as the making. It is short if the
# present ones are wrong and nothing else is going on, and long if they only differ from new ones.
_REST_WHEN_QUIET, _REST, _REST_TO_TIDY = 1, 9, 50


@contextmanager
def kept_current(live: Live, settings: Settings) -> Iterator[None]:
    """Update `live` in the background for as long as the block lasts."""
    stop, catalogue = threading.Event(), CatalogueWatch(settings)

    def follow() -> None:
        with closing(Store(settings)) as store:
            while not stop.is_set():
                try:
                    Updater(live, store, catalogue).run(stop)
                except Exception:
                    log.exception("Live answers have failed. Loading the counts again")
                    live.latest, live.fault = None, ""
                    stop.wait(10 * _PAUSE_AFTER_A_FAULT)

    threading.Thread(target=follow, name="follower", daemon=True).start()
    threading.Thread(target=catalogue.run, args=(stop,), name="catalogue", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


class Updater:
    """A StreamError from a turn loses nothing: the next turn carries on."""

    def __init__(self, live: Live, store: Store, catalogue: CatalogueWatch) -> None:
        self._live, self._store, self._settings = live, store, store.settings
        self._follower, self._catalogue = Follower(store), catalogue
        self._models: Models | None = None
        self._build: Build | None = None
        self._built_at = self._build_seconds = self._changed_at = self._as_of = 0.0
        self._given = Conditions(self._window(0), Erasures(), catalogue.current, None)
        self._handles, self._fitted = ErasedHandles(), Fitted()
        self._erased = Erasures(), frozenset[str]()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            began = time.monotonic()
            try:
                self.turn()
            except StreamError as error:
                if self._live.fault != str(error):
                    log.warning("%s Live answers wait", error)
                self._live.fault = str(error)
                stop.wait(_PAUSE_AFTER_A_FAULT)
            if self._follower.caught_up:
                stop.wait(began + _TURN - time.monotonic())

    def turn(self) -> None:
        live, follower = self._live, self._follower
        asked_at, heard_at = time.time(), time.monotonic()

        # 1. Read. The follower comes last, so that no error can lose its changes.
        progress = read_progress(self._store)
        window, fitted = self._newest_window(progress), read_fitted(self._store)
        earlier = follower.copies if follower.loaded else None
        changes = follower.turn()
        if not earlier:
            return
        self._note(window, fitted, self._handles.update(follower.erasures, earlier, changes.rows))

        # 2. Bring the models up to date, erasures first.
        if self._models:
            self._feed(self._models, changes)
        if self._build:
            self._build.missed.extend(changes)
            if self._build.made.done():
                self._finish(self._build)
        elif self._is_time_to_build():
            self._build = Build(follower.copies, self._settings.recommend_config, self._given)

        # 3. Say how current the answers are.
        if self._models and follower.caught_up and not self._is_wrong(self._models):
            self._as_of = asked_at
        if self._as_of:
            live.latest = Snapshot(
                follower.copies,
                window,
                progress.closed,
                progress.revision,
                self._given.erasures,
                self._given.catalogue,
                self._as_of,
            )
        live.heard_at, live.fault = heard_at, self._lack_of_catalogue()

    def _newest_window(self, progress: Progress) -> Window:
        """By the events too, since the leader's clock lags them and stands still in a refresh."""
        settings = self._settings
        newest = progress.oldest_open(settings.interval, settings.grace) or 0
        witnesses = read_newest(self._store)
        if witnesses and witnesses[-1].time // settings.interval > newest:
            evidence = Evidence(witnesses, settings.interval, settings.intervals)
            newest = max(newest, int(evidence.step_from(evidence.time) // settings.interval))
        elif not witnesses and not newest:
            newest = int(time.time() // settings.interval)
        return self._window(newest)

    def _window(self, newest: int) -> Window:
        return Window(newest + 1, self._settings.intervals, self._settings.interval)

    def _note(self, window: Window, fitted: Fitted | None, handles: frozenset[str]) -> None:
        given, catalogue = replace(self._given, window=window), self._catalogue.current
        stored = self._follower.erasures
        if (stored, handles) != self._erased or catalogue is not given.catalogue:
            self._erased = stored, handles
            erasures = hiding_withdrawn(stored.hiding_mentions(handles), catalogue.table)
            if erasures != given.erasures:
                given = replace(given, erasures=erasures)
            given = replace(given, catalogue=catalogue)
        if fitted and fitted != self._fitted:
            self._fitted = fitted
            given = replace(given, weights=np.array(fitted.weights) if fitted.weights else None)
        self._given = given

    def _feed(self, models: Models, changes: Changes) -> None:
        models.adopt(self._given, self._live.lock)
        counts = as_table(changes.rows)
        for first in range(0, len(counts), _ROWS_AT_ONCE):
            with self._live.lock:
                models.add(counts.slice(first, _ROWS_AT_ONCE))
            self._changed_at = time.monotonic()
        models.overfull |= changes.lost_through >= max(self._given.window.start, 0)

    def _is_wrong(self, models: Models) -> bool:
        return models.overfull or models.conditions.window != self._given.window

    def _is_time_to_build(self) -> bool:
        if not (models := self._models):
            waited = self._catalogue.has_read or self._catalogue.fault
            return bool(waited) and not self._lack_of_catalogue()
        now = time.monotonic()
        quiet = now - self._changed_at > _QUIET_AFTER
        if self._is_wrong(models) or models.items.stale:
            rest = _REST_WHEN_QUIET if quiet else _REST
        elif quiet and not models.pristine:
            rest = _REST_TO_TIDY
        else:
            return False
        return now - self._built_at >= rest * self._build_seconds

    def _finish(self, build: Build) -> None:
        models, seconds = build.made.result()
        self._feed(models, build.missed)
        with self._live.lock:
            self._live.models = self._models = models
        self._build, self._built_at, self._build_seconds = None, time.monotonic(), seconds
        self._live.builds += 1
        pa.default_memory_pool().release_unused()

    def _lack_of_catalogue(self) -> str:
        """Without Kafka a copy can start only if there is no catalogue, which withdraws items."""
        watch = self._catalogue
        if watch.fault and not watch.has_read and self._fitted.catalogued:
            return f"The catalogue cannot be read. {watch.fault}"
        return ""
