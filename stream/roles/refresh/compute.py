"""Where a refresh's work is done: in this process, or with --ray on a cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial

import pyarrow as pa

from stream.distributed.shards import shard_parts
from stream.model.threads import usable_cores
from stream.pipeline.backend import Backend, InProcess, Pending
from stream.pipeline.compute import ShardOutputs, compute, run_stages
from stream.pipeline.counts import COUNTS
from stream.pipeline.messages.layouts import list_messages
from stream.pipeline.profiles import span_to_read
from stream.pipeline.tasks import Job
from stream.settings import Settings
from stream.store.sealing import Sealer, Snapshot
from stream.timeline.window import Window


def open_backend(settings: Settings) -> AbstractContextManager[Backend]:
    """Call before taking the lease, so that no refresh waits for code to compile or for Ray."""
    if settings.ray:
        # Ray is an optional extra.
        from stream.distributed.cluster import Cluster

        return closing(Cluster(settings.ray))
    _warm_up(settings)
    return nullcontext(InProcess(settings.threads or usable_cores()))


def compute_snapshot(
    settings: Settings,
    backend: Backend,
    sealer: Sealer,
    snapshot: Snapshot,
    catalogue: pa.Table,
    window: Window,
    stages: dict[str, float],
    on_lists: Callable[[list[Pending]], None],
) -> ShardOutputs:
    """The outputs for a window of the sealed counts."""
    configs, erasures = (settings.similarity_config, settings.recommend_config), snapshot.erasures
    entries = snapshot.entries(span_to_read(window, erasures))
    parts = shard_parts(settings, entries) if settings.ray else [partial(sealer.read, entries)]
    job = Job(window, *configs, erasures, backend.threads, catalogue)
    return run_stages(backend, job, parts, stages, on_lists)


def _warm_up(settings: Settings) -> None:
    """Compile or load the model's code, all but the search among many, which few feeds need."""
    rows = [
        {"user": user, "concept": concept, "interval": 0, "count": 1, "second": 0}
        for user, concepts in (("a", ["x", "item:y"]), ("b", ["x"]))
        for concept in concepts
    ]
    window, config = Window(1, 1, settings.interval), replace(settings.similarity_config, kinds=())
    items = replace(settings.recommend_config, kind="item")
    outputs = compute(pa.Table.from_pylist(rows, COUNTS), window, config, items)
    list(list_messages(outputs.lists, window).render())
