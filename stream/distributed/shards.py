"""The store's shards as parts that Ray's workers read for themselves."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from stream.pipeline.tasks import Part
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.sealing import Entry, Sealer


def shard_parts(settings: Settings, entries: Sequence[tuple[int, int, Entry]]) -> list[Part]:
    """A part for each shard that has some of the sealed blocks `entries`."""
    # Workers learn how to reach Redis, and no other secret.
    access = Settings.model_construct(
        redis=settings.redis, name=settings.name, shards=settings.shards
    )
    shards = [list(own) for _, own in groupby(entries, itemgetter(0))] or [[]]
    return [partial(_read, access, shard) for shard in shards]


def _read(settings: Settings, entries: Sequence[tuple[int, int, Entry]]) -> pa.Table:
    with closing(Store(settings)) as store:
        return Sealer(store).read(entries)
