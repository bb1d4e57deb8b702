import numpy as np
import pytest

from stream.events.decode import decode
from stream.offsets import Mark, Partition, Span
from stream.store.counting import Ledger
from stream.store.sealing import Sealer
from stream.store.state import read_state
from stream.timeline.window import Window
from tests.feeds import as_counter, encoded

PARTITION = Partition("events", 0)


class Shelf:
    """The store on its own, fed batches as if from one partition."""

    def __init__(self, store):
        self.store, self.offset = store, 0

    def ledger(self):
        return Ledger(self.store, read_state(self.store))

    def count(self, records, first=None, ledger=None):
        first = self.offset if first is None else first
        self.offset = first + len(records)
        span = Span(np.arange(first, self.offset), Mark("id", self.offset))
        (ledger or self.ledger()).count(decode(encoded(records), 2**40), {PARTITION: span})

    def table(self, oldest=0):
        sealer = Sealer(self.store)
        return sealer.read(sealer.seal_all(oldest).entries(Window(2**32, 2**32, 1)))

    def counts(self, oldest=0):
        return as_counter(self.table(oldest))

    def erasures(self):
        return Sealer(self.store).seal_all(0).erasures

    def bytes_used(self):
        with self.store.redis() as redis:
            keys = redis.keys(f"{self.store.settings.name}:*")
            return sum(redis.memory_usage(key, samples=0) for key in keys)


@pytest.fixture
def make_shelf(make_service):
    return lambda **settings: Shelf(make_service(**settings).store)


@pytest.fixture
def shelf(make_shelf):
    return make_shelf()
