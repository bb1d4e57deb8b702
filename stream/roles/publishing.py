"""One refresh's lists: computing them, and sending those that consumers do not have yet."""

import logging
import time
from collections.abc import Iterator

import numpy as np

from stream.broker.publisher import Outgoing, Publisher
from stream.broker.topics import Topics
from stream.model.arrays import Ints
from stream.pipeline.changes import Edition
from stream.pipeline.erasure import Erasures
from stream.pipeline.finding import timed
from stream.pipeline.lists import wrong_kinds
from stream.pipeline.progress import Progress, Refreshed
from stream.pipeline.schedule import Plan
from stream.pipeline.window import Window
from stream.roles.computing import Computed
from stream.roles.redacting import redactions
from stream.roles.viewing import Entry, Sent, Viewing, trending_of
from stream.settings import Settings
from stream.store.sealing import Snapshot

log = logging.getLogger(__name__)


class Publishing:
    def __init__(self, settings: Settings, publisher: Publisher, view: Viewing) -> None:
        self._settings, self._publisher, self.view = settings, publisher, view
        self.published = publisher.read_published()
        self._inputs: object = None

    def redact(self, topics: Topics, erasures: Erasures, progress: Progress) -> None:
        """Take what is erased out of the lists as they stand, and empty the serving view."""
        for topic, digests in self.published.digests.items():
            changes = list(redactions(topics, topic, erasures, progress.revision))
            self._publisher.publish(topic, progress.revision, progress.origin, changes)
            digests.update((key, digest) for key, _, digest in changes)
        self.view.clear()
        self._inputs = None

    def is_new(self, plan: Plan, window: Window, snapshot: Snapshot) -> bool:
        """False between closes if the window's counts and the erasures are as they were."""
        before, self._inputs = self._inputs, (window, snapshot.entries(window), snapshot.erasures)
        return plan.closing or before != self._inputs

    def publish(
        self,
        plan: Plan,
        window: Window,
        progress: Progress,
        computed: Computed,
        erasures: Erasures,
        stages: dict[str, float],
    ) -> Refreshed:
        settings, (outputs, trends, editions) = self._settings, computed
        with timed(stages, "publish"):
            sent = {
                topic: self._send(topic, edition, plan, window, progress)
                for topic, edition in editions.items()
            }

        revision = progress.revision
        with timed(stages, "view"):
            trending = trending_of(outputs, trends, window, final=plan.final, revision=revision)
            view_bytes = self.view.update(sent, outputs, erasures, trending)

        lists, (_, rows, gone, _) = outputs.lists, sent[settings.lists]
        if fault := wrong_kinds(lists, settings.recipe):
            log.warning("%s", fault)
        refreshed = Refreshed(
            revision=revision,
            window_end=window.end_time,
            final=plan.final,
            finished_at=time.time(),
            users=len(lists.users),
            concepts=lists.concepts,
            components=lists.components,
            lists=len(rows),
            recommendations=len(sent[settings.recommendations].rows),
            tombstones=len(gone),
            lists_total=len(rows) + (progress.last.lists_total if progress.last else 0),
            view_bytes=view_bytes,
            recall=lists.recall,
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

    def _send(
        self, topic: str, edition: Edition, plan: Plan, window: Window, progress: Progress
    ) -> Sent:
        before, after = self.published.digests[topic], edition.digests
        gone = before.keys() - after.keys()
        rows = np.flatnonzero([plan.closing or before.get(key) != after[key] for key in after])

        def messages(rows: Ints) -> Iterator[Entry]:
            for chunk in edition.render(
                window, final=plan.final, revision=progress.revision, rows=rows
            ):
                yield from zip(*chunk, strict=True)

        def outgoing() -> Iterator[Outgoing]:
            # Tombstones go first: a forgotten user should not wait for everyone else's lists.
            yield from (Outgoing(key, None, 0) for key in gone)
            yield from (Outgoing(key, value, after[key]) for key, value in messages(rows))

        self._publisher.publish(topic, progress.revision, progress.origin, outgoing())
        self.published.digests[topic] = after
        return Sent(list(after), rows, gone, messages)
