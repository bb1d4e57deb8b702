"""The output topics, which are also the record of what has been published."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched
from typing import Any, NamedTuple

from stream.broker.connection import kafka_errors, within
from stream.broker.internals.records import encode_headers
from stream.broker.placement import partitions_in_use
from stream.broker.reader import TopicReader, compact
from stream.broker.topics import Topics
from stream.broker.writer import PATIENCE, Message, Writer
from stream.timeline.progress import InputIdentity

log = logging.getLogger(__name__)

# A transaction takes a second or so, which is how long its first list waits to become visible.
_LISTS_PER_TRANSACTION = 20_000


class Outgoing(NamedTuple):
    """A user's new list, or with no value the end of it. The digest tells whether it changed."""

    key: bytes
    value: bytes | None
    digest: int


class Newest(NamedTuple):
    """What the newest list says of its refresh."""

    window_end: float
    final: bool
    origin: InputIdentity


@dataclass
class Published:
    """What a consumer that has read the whole of both topics holds."""

    # By topic and key.
    digests: dict[str, dict[bytes, int]] = field(default_factory=dict)
    revision: int = 0
    newest: Newest | None = None
    # Offsets used so far. No revision that compaction may have removed is likely to exceed it.
    offsets: int = 0


class Publisher:
    """Making one fences every earlier publisher. After any error, discard it and its lists."""

    def __init__(self, topics: Topics) -> None:
        self._topics, self._settings = topics, topics.settings
        self._writer = Writer(self._settings, transactional_id=self._settings.publisher_id)
        self._partitions: dict[str, int | None] = {}
        try:
            with kafka_errors(self._settings):
                self._writer.producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._writer.close()

    def read_published(self) -> Published:
        published, newest = Published(), (0, b"", b"")

        def ours(records: Iterable[Any], places: dict[bytes, int]) -> Iterator[Any]:
            nonlocal newest
            for record in records:
                if "revision" in (headers := dict(record.headers)):
                    revision = int(headers["revision"])
                    published.revision = max(published.revision, revision)
                    if record.value and revision > newest[0]:
                        newest = revision, record.value, headers["origin"]
                    places[record.key] = record.partition
                    yield record

        for topic in (self._settings.lists, self._settings.recommendations):
            places: dict[bytes, int] = {}
            with closing(TopicReader(self._topics, topic)) as reader:
                # The last leader's final commit may still be writing its markers.
                records = ours(reader.to_end("read_uncommitted"), places)
                published.digests[topic] = compact(records, _digest)
                published.offsets += sum((positions := reader.positions()).values())
            self._partitions[topic] = partitions_in_use(places, len(positions))
            if not self._partitions[topic]:
                log.warning(
                    "Lists on %s are on other partitions than their keys choose, so old ones "
                    "cannot be withdrawn. Delete the topic, and restart",
                    topic,
                )
        # With every list withdrawn, as by `reset`, there is no window to stay ahead of.
        if any(published.digests.values()):
            message = json.loads(newest[1])
            end = datetime.fromisoformat(message["window_end"]).timestamp()
            published.newest = Newest(end, message["final"], InputIdentity(*json.loads(newest[2])))
        return published

    def publish(
        self, topic: str, revision: int, origin: InputIdentity, outgoing: Iterable[Outgoing]
    ) -> None:
        """Returns once all of it is committed."""
        producer, messages = self._writer.producer, _messages(revision, origin, outgoing)
        for chunk in batched(messages, _LISTS_PER_TRANSACTION, strict=False):
            with kafka_errors(self._settings):
                producer.begin_transaction()
                self._writer.write(topic, chunk, self._partitions.get(topic))
                within(PATIENCE, producer.commit_transaction)

    def roll(self, topic: str) -> None:
        """Let the broker close each partition's segment if it is old, and so compact it.

        It does that only at a write. This one is aborted, so that consumers see nothing.
        """
        producer, partitions = self._writer.producer, self._topics.describe(topic).partitions
        with kafka_errors(self._settings):
            producer.begin_transaction()
            for sent in [producer.send(topic, None, b"", partition=n) for _, n in partitions]:
                sent.get(PATIENCE + 5)
            within(PATIENCE, producer.abort_transaction)


def _digest(record: Any) -> int:
    return int(dict(record.headers)["digest"], 16)


def _messages(
    revision: int, origin: InputIdentity, outgoing: Iterable[Outgoing]
) -> Iterator[Message]:
    stamps = [("revision", b"%d" % revision), ("origin", json.dumps(origin).encode())]
    # Encoding them for each message would take as long as the rest of its record.
    before_digest = encode_headers([*stamps, ("digest", bytes(16))])[:-16]
    for key, value, digest in outgoing:
        yield key, value, b"%b%016x" % (before_digest, digest) if value else stamps
