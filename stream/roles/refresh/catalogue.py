"""The catalogue as the leader needs it: current, and with a count of its changes."""

import pyarrow as pa
import pyarrow.compute as pc

from stream.broker.catalogue.follower import CatalogueFollower
from stream.broker.topics import Topics
from stream.timeline.progress import CatalogueSize

_REASONS_KEPT = 10


class WatchedCatalogue:
    def __init__(self, topics: Topics) -> None:
        self._follower = CatalogueFollower(topics)
        self._withdrawn: frozenset[str] = frozenset()
        self._size = CatalogueSize()
        self.changes = self.withdrawals = 0  # times that the table, and what it withdraws, changed

    def close(self) -> None:
        self._follower.close()

    @property
    def table(self) -> pa.Table:
        return self._follower.table

    def catch_up(self) -> CatalogueSize:
        if self._follower.catch_up():
            table = self.table
            withdrawn = frozenset(table["item"].filter(table["withdrawn"]).to_pylist())
            self.changes += 1
            self.withdrawals += withdrawn != self._withdrawn
            self._withdrawn, articles = withdrawn, pc.sum(table["extracted"]).as_py() or 0
            items = len(table) - len(withdrawn) - articles
            self._size = CatalogueSize(items=items, withdrawn=len(withdrawn), articles=articles)
        rejected = self._follower.rejected
        reasons = dict(rejected.most_common(_REASONS_KEPT))
        return self._size.model_copy(update={"rejected": rejected.total(), "reasons": reasons})
