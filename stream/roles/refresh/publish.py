"""Sending the messages that consumers do not have yet, and then copying them to the view."""

import logging
import time
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from stream.broker.publisher import Outgoing, Publisher
from stream.broker.topics import Topics
from stream.pipeline.backend import Backend, Pending
from stream.pipeline.compute import ShardOutputs
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.revision import Revision
from stream.pipeline.neighbours import wrong_kinds
from stream.roles.refresh.redact import Redaction
from stream.roles.refresh.view import (
    ShardUpdate,
    TopicUpdate,
    ViewUpdater,
    latest_published,
    rendered,
)
from stream.runtime import timed
from stream.timeline.progress import Progress, Refreshed
from stream.timeline.schedule import Plan
from stream.timeline.window import Window

log = logging.getLogger(__name__)


class ListPublisher:
    """What one leader has published. After any error, discard it."""

    def __init__(
        self, topics: Topics, publisher: Publisher, backend: Backend, view: ViewUpdater
    ) -> None:
        self._topics, self._settings = topics, topics.settings
        self._publisher, self._backend, self.view = publisher, backend, view
        self.published = publisher.read_published()

    def redact(self, redaction: Redaction, progress: Progress) -> None:
        """Take what is erased out of the messages as they stand, and serve what is left."""
        for topic, digests in self.published.digests.items():
            latest = latest_published(self._topics, topic)
            changes = list(redaction.changes(latest, progress.revision))
            self._publisher.publish(topic, progress.revision, progress.origin, changes)
            for key, value, digest in changes:
                if value:
                    latest[key], digests[key] = value, digest
                else:
                    del latest[key], digests[key]
            if topic == self._settings.lists:
                users = pa.array(list(latest), pa.string())
                self.view.replace(latest, users, redaction.handles, redaction.erasures)

    def publish(
        self,
        plan: Plan,
        window: Window,
        progress: Progress,
        compute: Callable[[Callable[[list[Pending]], None]], ShardOutputs],
        erasures: Erasures,
        stages: dict[str, float],
    ) -> Refreshed:
        """Send the lists as soon as `compute` hands them over, and then the rest of its outputs."""
        settings, backend, final = self._settings, self._backend, plan.final
        revision = backend.share(
            Revision(
                progress.revision, window, final, erasures, settings.preview, settings.name_sharers
            )
        )
        sent: list[TopicUpdate] = []

        def send_lists(shards: list[Pending]) -> None:
            with timed(stages, "publish"):
                made = [backend.split(2, Revision.for_lists, revision, one) for one in shards]
                sent.append(self._send(settings.lists, made, plan, progress))

        outputs = compute(send_lists)
        [lists], summary = sent, outputs.summary
        with timed(stages, "publish items"):
            shards = outputs.recommendations
            made = [backend.split(2, Revision.for_items, revision, one) for one in shards]
            items = self._send(settings.recommendations, made, plan, progress)

        with timed(stages, "view"):
            view_bytes = self.view.update(lists, outputs, erasures)

        if fault := wrong_kinds(summary, settings.similarity_config):
            log.warning("%s", fault)
        refreshed = Refreshed(
            revision=progress.revision,
            window_end=window.end_time,
            final=final,
            finished_at=time.time(),
            users=len(summary.users),
            concepts=summary.concepts,
            components=summary.components,
            lists=lists.sent,
            recommendations=items.sent,
            tombstones=len(lists.gone),
            lists_total=lists.sent + (progress.last.lists_total if progress.last else 0),
            view_bytes=view_bytes,
            recall=summary.recall,
            min_active=summary.min_active,
            stages={stage: round(seconds, 4) for stage, seconds in stages.items()},
        )
        log.info(
            "Published %d %s lists for the window ending %s",
            refreshed.lists,
            "final" if final else "preview",
            window.end_time,
            extra={"fields": refreshed.model_dump()},
        )
        return refreshed

    def _send(
        self, topic: str, made: list[list[Pending]], plan: Plan, progress: Progress
    ) -> TopicUpdate:
        """At a close every message, otherwise those that have changed.

        `made` has each shard's messages and their digests. Only the digests are fetched.
        """
        before, digests, shards = self.published.digests[topic], dict[bytes, int](), []
        for messages, pending in made:
            digests |= (own := self._backend.fetch(pending))
            changed = [plan.closing or before.get(key) != digest for key, digest in own.items()]
            shards.append(ShardUpdate(messages, list(own), np.flatnonzero(changed)))
        gone = before.keys() - digests.keys()

        def outgoing() -> Iterator[Outgoing]:
            # Tombstones go first: a forgotten user should not wait for everyone else's lists.
            yield from (Outgoing(key, None, 0) for key in gone)
            for key, value in rendered(self._backend, shards):
                yield Outgoing(key, value, digests[key])

        self._publisher.publish(topic, progress.revision, progress.origin, outgoing())
        self.published.digests[topic] = digests
        return TopicUpdate(topic, shards, gone)
