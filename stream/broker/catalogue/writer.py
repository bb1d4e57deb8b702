"""Writing entries to a topic of the catalogue."""

import time
from collections.abc import Iterable
from contextlib import closing
from math import inf

from stream.broker.topics import Topics, is_denial
from stream.broker.writer import Message, Writer
from stream.errors import StreamError
from stream.events.catalogue.entries import Entry
from stream.settings import Settings

# A header by which our records pass a `[catalogue]` table by, as they are mapped already.
OWN_FORMAT = ("format", b"signal-stream")
_SECONDS_BEFORE_ASKING_AGAIN = 30


def message_of(entry: Entry) -> Message:
    return entry.item.encode(), entry.as_record(), [OWN_FORMAT]


def send_entries(settings: Settings, entries: Iterable[Entry]) -> None:
    """To the topic of items, in their order. Returns once all are acknowledged."""
    with closing(Topics(settings)) as topics:
        topics.create_missing([settings.items])
    with closing(Writer(settings)) as writer:
        writer.write(settings.items, map(message_of, entries))


class ArticleWriter:
    """Writes to the topic of articles while there is one that may be written to."""

    def __init__(self, topics: Topics, writer: Writer) -> None:
        self._topics, self._writer = topics, writer
        self._refused_at = -inf

    def write(self, entries: list[Entry]) -> None:
        if not entries or time.monotonic() - self._refused_at < _SECONDS_BEFORE_ASKING_AGAIN:
            return
        if self._allowed():
            self._writer.write(self._topics.settings.articles, map(message_of, entries))
        else:
            self._refused_at = time.monotonic()

    def _allowed(self) -> bool:
        try:
            topic = self._topics.find(self._topics.settings.articles)
        except StreamError as error:
            if is_denial(error):
                return False
            raise
        return topic is not None and "WRITE" in topic.operations
