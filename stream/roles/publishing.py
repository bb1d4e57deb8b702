"""One refresh's lists: computing them, and sending those that consumers do not have yet."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stream.broker.publisher import Outgoing, Publisher
from stream.pipeline.backlog import Ends
from stream.pipeline.changes import change_digests
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.lists import similar_users
from stream.pipeline.progress import Progress, Refreshed
from stream.pipeline.render import render
from stream.pipeline.schedule import Plan
from stream.pipeline.window import Window
from stream.settings import Settings
from stream.store.sealing import Snapshot

log = logging.getLogger(__name__)


def warm_up(settings: Settings) -> None:
    """Compile or load the model's code before taking the lease, so that no refresh waits for it."""
    rows = [{"user": user, "concept": "a", "interval": 0, "count": 1} for user in "ab"]
    window, recipe = Window(1, 1, settings.interval), replace(settings.recipe, kinds=())
    lists = similar_users(pa.Table.from_pylist(rows, COUNTS), window, recipe)
    change_digests(lists, Erasures(), preview=False)
    list(render(lists, window, final=True, revision=0))


class Publishing:
    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self._published = publisher.read_published()
        self._inputs: object = None

    def reconcile(self, saved: Progress, ends: Ends, now: float) -> Progress:
        """The progress in Redis, brought up to the output topic's if Redis has lost writes."""
        published, settings = self._published, self._settings
        progress = saved.model_copy()
        if saved.revision < published.revision and published.newest:
            end, final, origin = published.newest
            closed = int(end // settings.interval) - (not final)
            progress.clock = saved.clock.at_least(closed * settings.interval + settings.grace)
            # A preview follows a finished close. A final list may be from an interrupted one.
            progress.closed = None if final else closed
            progress.origin = origin.seeing(ends, now)
            if progress.origin.replaced_at > saved.origin.replaced_at:
                progress.gap = max(saved.gap, progress.origin.replaced_at)
        progress.revision = max(saved.revision or published.offsets, published.revision)
        return progress

    def is_new(self, plan: Plan, window: Window, snapshot: Snapshot) -> bool:
        """False between closes if the window's counts and the erasures are as they were."""
        before, self._inputs = self._inputs, (window, snapshot.entries(window), snapshot.erasures)
        return plan.closing or before != self._inputs

    def publish(
        self,
        plan: Plan,
        window: Window,
        progress: Progress,
        counts: pa.Table,
        erasures: Erasures,
        stages: dict[str, float],
    ) -> Refreshed:
        lists = similar_users(counts, window, self._settings.recipe, erasures.hides, stages)

        began = time.perf_counter()
        revision, before = progress.revision, self._published.digests
        keys = lists.users.cast(pa.binary()).to_pylist()
        digests = change_digests(lists, erasures, preview=self._settings.preview).tolist()
        after = dict(zip(keys, digests, strict=True))
        gone = before.keys() - after.keys()
        rows = np.flatnonzero([plan.closing or before.get(key) != after[key] for key in keys])

        def outgoing() -> Iterator[Outgoing]:
            # Tombstones go first: a forgotten user should not wait for everyone else's lists.
            yield from (Outgoing(key, None, 0) for key in gone)
            for chunk in render(lists, window, final=plan.final, revision=revision, rows=rows):
                yield from (Outgoing(k, value, after[k]) for k, value in zip(*chunk, strict=True))

        self._publisher.publish(revision, progress.origin, outgoing())
        self._published.digests = after
        stages["publish"] = time.perf_counter() - began

        refreshed = Refreshed(
            revision=revision,
            window_end=window.end_time,
            final=plan.final,
            finished_at=time.time(),
            users=len(keys),
            concepts=lists.concepts,
            components=lists.components,
            lists=len(rows),
            tombstones=len(gone),
            stages={stage: round(seconds, 4) for stage, seconds in stages.items()},
        )
        log.info(
            "Published %d %s lists for the window ending %s",
            len(rows),
            "final" if plan.final else "preview",
            window.end_time,
            extra={"fields": refreshed.model_dump()},
        )
        return refreshed
