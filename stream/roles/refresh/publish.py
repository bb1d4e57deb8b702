"""Sending the messages that consumers do not have yet, and redacting those that they do."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
from pydantic_core import to_json

from stream.broker.publisher import Outgoing, Publisher
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.events.digests import item_digest, user_digest
from stream.events.limits import ITEM_PREFIX
from stream.model.arrays import Ints
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.changes import TopicUpdate
from stream.pipeline.neighbours import wrong_kinds
from stream.roles.refresh.compute import Computed
from stream.roles.refresh.view import Entry, Sent, ViewUpdater, trending_of
from stream.runtime import timed
from stream.settings import Settings
from stream.store.sealing import Snapshot
from stream.timeline.progress import Progress, Refreshed
from stream.timeline.schedule import Plan
from stream.timeline.window import Window

log = logging.getLogger(__name__)


class ListPublisher:
    def __init__(self, settings: Settings, publisher: Publisher, view: ViewUpdater) -> None:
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
        settings, (outputs, trends, updates) = self._settings, computed
        with timed(stages, "publish"):
            sent = {
                topic: self._send(topic, update, plan, window, progress)
                for topic, update in updates.items()
            }

        revision = progress.revision
        with timed(stages, "view"):
            trending = trending_of(outputs, trends, window, final=plan.final, revision=revision)
            view_bytes = self.view.update(sent, outputs, erasures, trending)

        lists, (_, rows, gone, _) = outputs.lists, sent[settings.lists]
        if fault := wrong_kinds(lists, settings.similarity_config):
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
        self, topic: str, update: TopicUpdate, plan: Plan, window: Window, progress: Progress
    ) -> Sent:
        before, after = self.published.digests[topic], update.digests
        gone = before.keys() - after.keys()
        rows = np.flatnonzero([plan.closing or before.get(key) != after[key] for key in after])

        def messages(rows: Ints) -> Iterator[Entry]:
            for chunk in update.render(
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


def redactions(topics: Topics, topic: str, erasures: Erasures, revision: int) -> Iterator[Outgoing]:
    with closing(TopicReader(topics, topic)) as reader:
        latest = {record.key: record.value for record in reader.to_end("read_uncommitted")}
    for key, value in latest.items():
        if not value:
            continue
        message = json.loads(value)
        if user_digest(message["user"]) in erasures.forgotten:
            yield Outgoing(key, None, 0)
        elif (redacted := _without(message, erasures)) != message:
            # No list has this digest, so the next refresh replaces the message.
            yield Outgoing(key, to_json(redacted | {"revision": revision}), 0)


def _without(part: Any, erasures: Erasures) -> Any:
    """A part of a message, less each entry in it that names an erased user or item."""
    if isinstance(part, dict):
        return {name: _without(value, erasures) for name, value in part.items()}
    if isinstance(part, list):
        return [_without(entry, erasures) for entry in part if not _erased(entry, erasures)]
    return part


def _erased(entry: str | dict[str, Any], erasures: Erasures) -> bool:
    name = entry if isinstance(entry, str) else entry.get("user") or entry["item"]
    digests = user_digest(name), item_digest(name.removeprefix(ITEM_PREFIX))
    return any(digest in erasures.forgotten or digest in erasures.hidden for digest in digests)
