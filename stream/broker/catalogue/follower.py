"""Following the catalogue: the publisher's topic of items, and the articles that `enrich` read.

They are two topics so that neither a race nor compaction can put a page in place of a publisher's
record, and so that pages expire. Both are optional, and may come and go.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import batched
from math import inf
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stream.broker.catalogue.latest import Change, Latest
from stream.broker.catalogue.writer import OWN_FORMAT
from stream.broker.reader import TopicReader
from stream.broker.topics import Topic, Topics, is_denial, wanted_configs
from stream.errors import StreamError
from stream.events.catalogue.entries import Entry, decode_entry, item_of_key
from stream.pipeline.catalogue import NO_CATALOGUE

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_AFTER_DENIAL = 30  # a broker logs each one
_RECORDS_AT_ONCE = 50_000
_HOUR = 3600


class CatalogueFollower:
    """Holds the current catalogue in `table`, which is replaced and never changed.

    Its calls are for one thread, and raise UnavailableError while Kafka or the schema registry is
    away. `table` then stays as it was, and the follower can be called again.
    """

    def __init__(self, topics: Topics) -> None:
        settings = topics.settings
        self._items = _Followed(topics, settings.items, extracted=False)
        self._articles = _Followed(topics, settings.articles, extracted=True)
        self._joined: tuple[int, int] = (0, 0)
        self.table: pa.Table = NO_CATALOGUE

    def close(self) -> None:
        self._items.close()
        self._articles.close()

    @property
    def rejected(self) -> Counter[str]:
        """By reason, the publisher's bad records that no later one with their key has replaced."""
        return Counter(self._items.faults.values())

    def catch_up(self) -> bool:
        """Read all that the publisher has written. Returns whether `table` has changed."""
        self._items.catch_up()
        self._articles.look_if_due()
        return self._join()

    def poll(self) -> bool:
        """Read what has arrived, with no wait for more. A first call catches up."""
        self._items.poll()
        self._articles.look_if_due()
        return self._join()

    def _join(self) -> bool:
        versions = self._items.version, self._articles.version
        if versions == self._joined:
            return False
        own, pages = self._items.latest.table, self._articles.latest.table
        if len(pages):
            pages = pages.filter(pc.invert(pc.is_in(pages["item"], own["item"].combine_chunks())))
        self._joined, self.table = versions, pa.concat_tables([own, pages]).combine_chunks()
        return True


class _Followed:
    """One topic. It is read again from its start if it is made again or gains partitions."""

    def __init__(self, topics: Topics, name: str, *, extracted: bool) -> None:
        self._topics, self._name, self._extracted = topics, name, extracted
        self._options = topics.settings.read_options
        self._mapping = None if extracted else topics.settings.catalogue
        self._reader: TopicReader | None = None
        self._found: Topic | None = None
        self._next_look, self._denied = -inf, False
        self.latest, self.version = Latest(extracted=extracted), 0
        self.faults: dict[object, str] = {}

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()

    def catch_up(self) -> None:
        if not self._denied:
            self._next_look = -inf
        self._read(self._to_end)

    def _to_end(self, reader: TopicReader) -> Iterable[Any]:
        """Follows a look, so the topic need not be described again."""
        assert self._found
        return reader.to(self._topics.ends_of([self._found]))

    def look_if_due(self) -> None:
        """For a topic that never rests: each change is work for whoever holds the table."""
        if time.monotonic() >= self._next_look:
            self.catch_up()

    def poll(self) -> None:
        self._read(lambda reader: reader.poll(0))

    def _read(self, records_of: Callable[[TopicReader], Iterable[Any]]) -> None:
        try:
            if time.monotonic() >= self._next_look:
                self._look()
            if self._reader:
                self.version += self._take(self.latest, self.faults, records_of(self._reader))
        except StreamError as error:
            # Records that were fetched and not taken would be missed, so all are read again.
            self.close()
            self._next_look = -inf
            if not is_denial(error):
                raise
            self._note_denial()

    def _look(self) -> None:
        found = self._topics.find(self._name)
        same = found and self._found and found[:2] == self._found[:2]
        if not (same and self._reader) and (found or self._found):
            self.close()
            # Only a whole catalogue replaces the last, or withdrawn items would show meanwhile.
            latest, faults = Latest(extracted=self._extracted), dict[object, str]()
            if found:
                self._reader = TopicReader(self._topics, self._name)
                self._take(latest, faults, self._reader.to_end())
            self.version += bool(len(latest.table) or len(self.latest.table))
            self.latest, self.faults = latest, faults
        self._found = found
        if self._extracted:
            kept = int(wanted_configs(self._topics.settings)[self._name]["retention.ms"]) / 1000
            self.version += self.latest.expire((time.time() - kept) // _HOUR * _HOUR)
        self._next_look, self._denied = time.monotonic() + _SECONDS_BETWEEN_LOOKS, False

    def _note_denial(self) -> None:
        if not self._denied:
            level = logging.WARNING if self._found else logging.INFO
            log.log(level, "The catalogue does not follow %s, as it may not be read", self._name)
        self._next_look, self._denied = time.monotonic() + _SECONDS_AFTER_DENIAL, True

    def _take(self, latest: Latest, faults: dict[object, str], records: Iterable[Any]) -> bool:
        changes = filter(None, (self._change(record, faults) for record in records))
        return sum(map(latest.apply, batched(changes, _RECORDS_AT_ONCE, strict=False))) > 0

    def _change(self, record: Any, faults: dict[object, str]) -> Change | None:
        origin = record.key, record.partition, record.timestamp / 1000
        faults.pop(record.key, None)
        try:
            if record.value in (None, b"null"):
                entry = Entry(item_of_key(record.key, self._options), withdrawn=True)
                return Change(entry, *origin, null=True)
            mapping = None if OWN_FORMAT in record.headers else self._mapping
            found = decode_entry(record.value, mapping, self._options)
        except ValueError as error:
            faults[record.key or (record.partition, record.offset)] = str(error)
            place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            log.warning("Left out of the catalogue: %s: %s", place, error)
            return None
        return found and Change(found, *origin)
