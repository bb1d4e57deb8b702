"""The catalogue, followed in a thread of its own, since Kafka can keep a reader waiting."""

import threading
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from stream.broker.catalogue.follower import CatalogueFollower
from stream.broker.topics import Topics
from stream.errors import StreamError
from stream.events.digests import Digests, digests
from stream.model.arrays import Ints
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.settings import Settings

_PAUSE, _PAUSE_AFTER_A_FAULT = 0.1, 2.0


@dataclass(frozen=True)
class Catalogue:
    table: pa.Table

    def of_items(self, items: pa.Array) -> pa.Table:
        """The rows of some items, as written, at a cost that does not grow with the catalogue."""
        if not len(self.table):
            return self.table
        known, rows = self._index
        wanted = digests(items)
        places = np.minimum(known.searchsorted(wanted), len(known) - 1)
        return self.table.take(np.unique(rows[places[known[places] == wanted]]))

    @cached_property
    def _index(self) -> tuple[Digests, Ints]:
        known = digests(self.table["item"].combine_chunks())
        rows = np.argsort(known)
        return known[rows], rows


class CatalogueWatch:
    """Any thread may read `current` and `fault`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.current = Catalogue(NO_CATALOGUE)
        self.has_read = False
        self.fault = ""

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._follow(stop)
            except StreamError as error:
                self.fault = str(error)
                stop.wait(_PAUSE_AFTER_A_FAULT)

    def _follow(self, stop: threading.Event) -> None:
        with closing(Topics(self._settings)) as topics, closing(CatalogueFollower(topics)) as topic:
            while not stop.is_set():
                topic.poll()
                if topic.table is not self.current.table:
                    self.current = Catalogue(topic.table)
                self.has_read, self.fault = True, ""
                stop.wait(_PAUSE)
