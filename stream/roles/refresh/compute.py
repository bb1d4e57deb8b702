"""Where a refresh's work is done: in this process, or with --ray on a cluster."""

from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from stream.pipeline.compute import Outputs, compute
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.changes import TopicUpdate, items_update, lists_update
from stream.pipeline.profiles import with_interval_before
from stream.pipeline.trending import trending_concepts
from stream.runtime import timed
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.sealing import Sealer, Snapshot
from stream.timeline.window import Window


class Computed(NamedTuple):
    outputs: Outputs
    trends: list[tuple[str, int, list[int]]]  # as `trending_concepts` gives them
    updates: dict[str, TopicUpdate]  # by topic


class InProcess:
    def __init__(self, store: Store) -> None:
        self._settings, self.sealer = store.settings, Sealer(store)
        _warm_up(store.settings)

    def compute(self, snapshot: Snapshot, window: Window, stages: dict[str, float]) -> Computed:
        settings, erasures = self._settings, snapshot.erasures
        with timed(stages, "seal"):
            counts = self.sealer.counts(snapshot, _span(window, erasures))
        outputs = compute(
            counts, window, settings.similarity_config, settings.recommend_config, erasures, stages
        )
        with timed(stages, "view"):
            trends = trending_concepts(counts, window, erasures)
        with timed(stages, "publish"):
            return Computed(outputs, trends, _updates(settings, outputs, erasures))


class OnRay:
    def __init__(self, store: Store, address: str) -> None:
        # Ray is an optional extra.
        from stream.distributed.cluster import Cluster

        self._settings, self.sealer = store.settings, Sealer(store, keep_blocks=False)
        self._cluster = Cluster(address)

    def compute(self, snapshot: Snapshot, window: Window, stages: dict[str, float]) -> Computed:
        from stream.distributed.driver import compute_on, rendered_on
        from stream.distributed.tasks import Job

        settings, cluster, erasures = self._settings, self._cluster, snapshot.erasures
        job = Job(window, settings.similarity_config, settings.recommend_config, erasures)
        entries = snapshot.entries(_span(window, erasures))
        outputs, trends = compute_on(cluster, settings, entries, job, stages)
        with timed(stages, "publish"):
            updates = _updates(settings, outputs, erasures)
        return Computed(outputs, trends, {t: rendered_on(cluster, e) for t, e in updates.items()})

    def close(self) -> None:
        self._cluster.close()


Computer = InProcess | OnRay


def open_computer(store: Store) -> AbstractContextManager[Computer]:
    """Call before taking the lease, so that no refresh waits for code to compile or for Ray."""
    address = store.settings.ray
    return closing(OnRay(store, address)) if address else nullcontext(InProcess(store))


def _span(window: Window, erasures: Erasures) -> Window:
    return with_interval_before(window) if erasures.hidden else window


def _updates(settings: Settings, outputs: Outputs, erasures: Erasures) -> dict[str, TopicUpdate]:
    # Where sharers are named, a forgotten one has to go even though the items stay.
    names_only = settings.preview and not settings.name_sharers
    return {
        settings.lists: lists_update(outputs.lists, erasures, preview=settings.preview),
        settings.recommendations: items_update(outputs.recommendations, names_only=names_only),
    }


def _warm_up(settings: Settings) -> None:
    """Compile or load the model's code."""
    rows = [
        {"user": user, "concept": concept, "interval": 0, "count": 1}
        for user, concepts in (("a", ["x", "item:y"]), ("b", ["x"]))
        for concept in concepts
    ]
    window, config = Window(1, 1, settings.interval), replace(settings.similarity_config, kinds=())
    counts, items = (
        pa.Table.from_pylist(rows, COUNTS),
        replace(settings.recommend_config, kind="item"),
    )
    outputs = compute(counts, window, config, items, Erasures())
    for update in _updates(settings, outputs, Erasures()).values():
        list(update.render(window, final=True, revision=0))
