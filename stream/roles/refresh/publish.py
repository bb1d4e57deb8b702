"""Sending the messages that consumers do not have yet, and then copying them to the view."""

import logging
import time
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from stream.broker.publisher import Outgoing, Publisher
from stream.broker.topics import Topics
from stream.pipeline.backend import Backend
from stream.pipeline.compute import Outputs
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.changes import item_digests, list_digests
from stream.pipeline.messages.layouts import item_messages, list_messages
from stream.pipeline.messages.render import Messages
from stream.pipeline.neighbours import Lists, wrong_kinds
from stream.roles.refresh.redact import Redaction
from stream.roles.refresh.view import TopicUpdate, ViewUpdater, latest_published, rendered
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
        compute: Callable[[Callable[[Lists], None]], Outputs],
        erasures: Erasures,
        stages: dict[str, float],
    ) -> Refreshed:
        """Send the lists as soon as `compute` hands them over, and then the rest of its outputs."""
        settings, final, revision = self._settings, plan.final, progress.revision
        sent: list[TopicUpdate] = []

        def send_lists(found: Lists) -> None:
            with timed(stages, "publish"):
                messages = list_messages(found, window, final=final, revision=revision)
                digests = list_digests(
                    found,
                    messages,
                    erasures,
                    preview=settings.preview,
                    name_items=settings.name_sharers,
                )
                sent.append(self._send(settings.lists, messages, digests, plan, progress))

        outputs = compute(send_lists)
        [lists] = sent
        with timed(stages, "publish items"):
            messages = item_messages(
                outputs.recommendations, window, final=final, revision=revision
            )
            # Where sharers are named, a forgotten one has to go even though the items stay.
            names_only = settings.preview and not settings.name_sharers
            digests = item_digests(messages, names_only=names_only)
            items = self._send(settings.recommendations, messages, digests, plan, progress)

        with timed(stages, "view"):
            view_bytes = self.view.update(lists, outputs, erasures)

        if fault := wrong_kinds(outputs.lists, settings.similarity_config):
            log.warning("%s", fault)
        refreshed = Refreshed(
            revision=revision,
            window_end=window.end_time,
            final=final,
            finished_at=time.time(),
            users=len(outputs.lists.users),
            concepts=outputs.lists.concepts,
            components=outputs.lists.components,
            lists=len(lists.rows),
            recommendations=len(items.rows),
            tombstones=len(lists.gone),
            lists_total=len(lists.rows) + (progress.last.lists_total if progress.last else 0),
            view_bytes=view_bytes,
            recall=outputs.lists.recall,
            min_active=outputs.lists.min_active,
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
        self,
        topic: str,
        messages: Messages,
        digests: dict[bytes, int],
        plan: Plan,
        progress: Progress,
    ) -> TopicUpdate:
        """At a close every message, otherwise those that have changed."""
        before = self.published.digests[topic]
        gone = before.keys() - digests.keys()
        rows = np.flatnonzero([plan.closing or before.get(key) != digests[key] for key in digests])

        def outgoing() -> Iterator[Outgoing]:
            # Tombstones go first: a forgotten user should not wait for everyone else's lists.
            yield from (Outgoing(key, None, 0) for key in gone)
            for key, value in rendered(self._backend, messages, rows):
                yield Outgoing(key, value, digests[key])

        self._publisher.publish(topic, progress.revision, progress.origin, outgoing())
        self.published.digests[topic] = digests
        return TopicUpdate(topic, messages, list(digests), rows, gone)
