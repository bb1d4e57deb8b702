"""Enrich: from the posts topic to the events topic, each post at least once and under one id."""

import json
import logging
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from stream.broker.catalogue.writer import ArticleWriter
from stream.broker.dead_letters import DeadLetterWriter
from stream.broker.post_consumer import PostConsumer
from stream.broker.topics import Topics
from stream.broker.writer import Message, Writer
from stream.events.platforms.dispatch import Instruction, Post, Refusal, control_of, read_posts
from stream.extract.enricher import Enricher, identified, is_bare
from stream.extract.extractor import Extractor
from stream.monitoring.heartbeat import Heartbeat
from stream.settings import Settings
from stream.store.connection import Store

log = logging.getLogger(__name__)

_SECONDS_IDLE = 0.1
_REPORT_EVERY = 60


@dataclass(eq=False)
class _Open:
    """A record, and how many of its posts have yet to be written. A page holds several."""

    record: Any
    posts: int = 0


def enrich(
    _: Store, topics: Topics, stop: threading.Event, heartbeat: Heartbeat, *, extractor: Extractor
) -> None:
    """Enrich posts until `stop` is set. Safe to end at any instant, and to run in many copies."""
    settings, tally = topics.settings, Counter[str]()
    with (
        closing(PostConsumer(topics)) as source,
        closing(Writer(settings)) as writer,
        closing(DeadLetterWriter(settings)) as dead_letters,
        closing(
            Enricher[_Open](settings, extractor, ArticleWriter(topics, writer).write)
        ) as enricher,
    ):
        reported_at, busy = time.monotonic(), False
        while not stop.is_set():
            heartbeat.beat()
            # 1. Read. Posts begin to wait for their links; nothing else waits.
            records = source.poll(0 if busy else _SECONDS_IDLE, paused=enricher.full)
            opened = [_Open(record) for record in records]
            outgoing, rejected = _sort(opened, enricher, settings, tally)

            # 2. Run the models on the posts that are ready. Their articles go to the catalogue.
            ready = enricher.take()
            for origin, event in ready:
                origin.posts -= 1
                if is_bare(event):
                    tally["skipped"] += 1
                else:
                    tally["enriched"] += 1
                    outgoing.append(_message(event))

            # 3. Have everything acknowledged, and only then move the offsets.
            writer.write(settings.events, outgoing)
            dead_letters.send(rejected)
            touched = opened + [origin for origin, _ in ready]
            source.finish(each.record for each in touched if not each.posts)
            source.commit()

            busy = bool(touched)
            if stop.is_set() or time.monotonic() - reported_at > _REPORT_EVERY:
                _report(tally, enricher)
                reported_at = time.monotonic()


def _sort(
    opened: list[_Open], enricher: Enricher[_Open], settings: Settings, tally: Counter[str]
) -> tuple[list[Message], list[tuple[Any, str]]]:
    """Hand the posts to the enricher, and return the controls and the bad records."""
    options = settings.read_options.on_topic(own=True)
    controls: list[Message] = []
    rejected: list[tuple[Any, str]] = []
    for origin in opened:
        record, faults = origin.record, []
        outcomes = read_posts(record.value, time.time(), options, record.timestamp / 1000)
        for outcome in outcomes:
            if isinstance(outcome, Post):
                origin.posts += 1
                enricher.add(origin, identified(outcome, record.partition, record.offset))
            elif isinstance(outcome, Instruction):
                controls.append(_message(control_of(outcome)))
            elif isinstance(outcome, Refusal):
                faults.append(outcome.reason)
            else:
                tally["skipped"] += 1
        if faults:
            rejected.append((record, faults[0]))
            place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            log.warning("Dead-lettered %s: %s", place, faults[0])
    tally.update({"control": len(controls), "dead-lettered": len(rejected)})
    return controls, rejected


def _message(fields: dict[str, Any]) -> Message:
    key = fields.get("user") or fields.get("item") or ""
    return key.encode(), json.dumps(fields, ensure_ascii=False).encode(), []


def _report(tally: Counter[str], enricher: Enricher[_Open]) -> None:
    fields = {"posts": dict(+tally), "links": dict(enricher.fetches), "waiting": enricher.waiting}
    log.info("Posts: %s. Links: %s. Waiting: %d", *fields.values(), extra={"fields": fields})
