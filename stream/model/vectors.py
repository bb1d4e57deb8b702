"""From shards of signals to one matrix of users x features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, bounds_of
from stream.model.frequencies import COEFFICIENT_BITS, Frequencies, features_of
from stream.model.signals import Signals
from stream.model.similarities import Similarity
from stream.model.threads import in_threads


class Vectors(NamedTuple):
    """Sparse rows of positive weights with norm at most one, features ascending in each."""

    bounds: Ints  # int64: user u has the entries from bounds[u] to bounds[u + 1]
    features: Ints  # uint32
    weights: Floats  # float64
    concepts: Ints  # int32, ascending: the concept of each feature
    longest: int  # the most entries that a user has


def embed(shards: Sequence[Signals], similarity: Similarity, level: int, threads: int) -> Vectors:
    """Each user's vector, less the features that nobody else has, which add to no score."""
    drafts = [similarity(shard, level) for shard in shards]
    known = Frequencies.add(
        [Frequencies.count(s, d.counted) for s, d in zip(shards, drafts, strict=True)]
    )
    weighed = [
        d.weigh(known.idf(known.locate(features_of(s, d.counted))))
        for s, d in zip(shards, drafts, strict=True)
    ]
    known = Frequencies.add([Frequencies.count(s, w) for s, w in zip(shards, weighed, strict=True)])
    shared = known.holders > 1
    number = np.cumsum(shared, dtype=np.int32) - 1

    def cut(n: int) -> tuple[Ints, Ints, Floats]:
        places = known.locate(features_of(shards[n], weighed[n]))
        kept = np.flatnonzero(shared[places])
        lengths = np.diff(np.searchsorted(kept, weighed[n].indptr[shards[n].profiles]))
        return lengths, number[places[kept]], weighed[n].data[kept]

    lengths, features, weights = map(
        np.concatenate, zip(*in_threads(cut, range(len(shards)), threads), strict=True)
    )
    concepts = (known.features[shared] >> COEFFICIENT_BITS).astype(np.int32)
    return Vectors(
        bounds_of(lengths), features.view(np.uint32), weights, concepts, int(lengths.max())
    )
