"""What is derived from the counts to answer requests, and when it is made afresh."""

import gc
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock, Thread

import pyarrow as pa

from stream.events.digests import SEPARATOR, user_digest
from stream.live.concepts import ConceptTrends
from stream.live.shard import Changes, ShardCopy, as_table
from stream.model.arrays import Floats
from stream.pipeline.catalogue import CATALOGUE
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.recommend.item_index import ItemIndex
from stream.pipeline.recommend.recommender import Recommender
from stream.runtime import return_free_memory
from stream.store.packing import EVENT_END
from stream.store.user_events import UserEvents
from stream.timeline.window import Window


@dataclass(frozen=True)
class Conditions:
    """All that answers depend on besides the counts. A part that is replaced has changed."""

    window: Window
    erasures: Erasures  # with the withdrawn items
    catalogue: ItemIndex
    weights: Floats | None


class Models:
    """Not safe for threads."""

    def __init__(self, counts: pa.Table, config: RecommendConfig, given: Conditions) -> None:
        window, erasures, self.conditions = given.window, given.erasures, given
        self.items = Recommender(counts, window, config, erasures, given.catalogue, given.weights)
        self.concepts = ConceptTrends(window, erasures)
        self.concepts.add(counts)
        # Whether answers still equal those of a copy that has just started. Counts that arrive
        # out of order are weighed a little differently.
        self.pristine = True
        # Whether it has counts that Redis has lost.
        self.overfull = False

    def add(self, counts: pa.Table) -> None:
        self.items.add(counts)
        self.concepts.add(counts)
        self.pristine = False

    def adopt(self, given: Conditions, lock: Lock) -> None:
        """All but the window, which only new models can take. Requests read them under `lock`."""
        with lock:
            before, self.conditions = self.conditions, replace(given, window=self.conditions.window)
            if given.erasures is not before.erasures:
                self.items.set_erasures(given.erasures)
                self.concepts.set_erasures(given.erasures)
                self.pristine = False
            if given.weights is not before.weights and given.weights is not None:
                self.items.set_weights(given.weights)
        if given.catalogue is not before.catalogue:
            self.items.set_catalogue(given.catalogue, lock)
            self.pristine = False


class Build:
    """New models that are being made in the background, and what has changed meanwhile."""

    def __init__(
        self, copies: Sequence[ShardCopy], config: RecommendConfig, given: Conditions
    ) -> None:
        self.made = Future[tuple[Models, float]]()  # with the seconds that they took
        self.missed = Changes()

        def work() -> None:
            try:
                warm_up()
                began = time.monotonic()
                _release_memory()
                counts = as_table(rows for copy in copies for rows in copy.counts())
                models = Models(counts, config, given)
                del counts
                _release_memory()
                self.made.set_result((models, time.monotonic() - began))
            except Exception as error:
                self.made.set_exception(error)

        Thread(target=work, name="build", daemon=True).start()


def _release_memory() -> None:
    """A build is the peak of `serve`'s memory, since it holds two rankers then."""
    pa.default_memory_pool().release_unused()
    return_free_memory()


@cache
def warm_up() -> None:
    """Compile or load the kernels, so that no request and no click waits for it."""
    rows = [
        {"user": user, "concept": concept, "interval": 0, "count": 1, "second": 0}
        for user in "ab"
        for concept in ("tag:x", "item:y", f"item:{user}")
    ]
    listed = {"item": "y", "concepts": ["tag:x"], "labels": [], "withdrawn": False}
    catalogue = ItemIndex(pa.Table.from_pylist([listed | {"extracted": False}], CATALOGUE))
    given = Conditions(Window(1, 1, 60), Erasures(), catalogue, None)
    models = Models(counts := pa.Table.from_pylist(rows, COUNTS), RecommendConfig(), given)
    models.add(counts)
    models.items.recommend("a", Filters(), [("b", 1.0)])
    models.items.trending(Filters(having=["tag:x"], exclude=["a"], max_age=60))
    models.items.related("y", Filters())
    models.items.age("y"), models.items.rising("y")
    models.adopt(replace(given, erasures=Erasures({user_digest("a"): 0})), Lock())
    UserEvents("a", [SEPARATOR.join([b"0", b"a", b"1", b"tag:x"]) + EVENT_END])
    # Requests wait for each full collection, which would spend 0.2 s on the libraries' objects.
    gc.freeze()
