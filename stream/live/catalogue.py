"""The catalogue, followed and indexed in a thread of its own, so that no click waits for either."""

import logging
import threading
from contextlib import closing

from stream.broker.catalogue.follower import CatalogueFollower
from stream.broker.topics import Topics
from stream.errors import StreamError
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.recommend.item_index import ItemIndex
from stream.settings import Settings

log = logging.getLogger(__name__)

_PAUSE, _PAUSE_AFTER_A_FAULT = 0.1, 2.0


class CatalogueWatch:
    """Any thread may read `current` and `fault`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.current = ItemIndex(NO_CATALOGUE)
        self.has_read = False
        self.fault = ""

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._follow(stop)
            except StreamError as error:
                self.fault = str(error)
            except Exception as error:
                # Were this thread to end, no withdrawal would ever reach an answer again.
                log.exception("Following the catalogue has failed. Reading it again")
                self.fault = f"{type(error).__name__}: the log has more."
            stop.wait(_PAUSE_AFTER_A_FAULT)

    def _follow(self, stop: threading.Event) -> None:
        with closing(Topics(self._settings)) as topics, closing(CatalogueFollower(topics)) as topic:
            while not stop.is_set():
                topic.poll()
                if topic.table is not self.current.table:
                    self.current = ItemIndex(topic.table).prepared()
                self.has_read, self.fault = True, ""
                stop.wait(_PAUSE)
