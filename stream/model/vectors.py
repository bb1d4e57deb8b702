"""From shards of signals to one matrix of users x features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, bounds_of, renumbering
from stream.model.frequencies import Frequencies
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
    numbers = range(len(shards))
    drafts = in_threads(lambda shard: similarity(shard, level), shards, threads)
    known, places = _count(shards, [draft.counted for draft in drafts], threads)
    weighed = in_threads(
        lambda n: drafts[n].weigh(known.idf(known.holders[places[n]])), numbers, threads
    )
    if not all(_same_places(drafts[n].counted, weighed[n]) for n in numbers):
        known, places = _count(shards, weighed, threads)
    drafts.clear()

    shared = known.holders > 1
    concepts = known.concepts[shared].astype(np.int32)
    new_numbers = np.where(shared, renumbering(shared), np.int32(-1))

    def trim(n: int) -> tuple[Ints, Ints, Floats]:
        features = new_numbers[places[n]]
        kept = np.flatnonzero(features >= 0)
        lengths = np.diff(np.searchsorted(kept, weighed[n].indptr[shards[n].profiles]))
        return lengths, features[kept].view(np.uint32), weighed[n].data[kept]

    trimmed = in_threads(trim, numbers, threads)
    weighed.clear()
    lengths, features, weights = map(np.concatenate, zip(*trimmed, strict=True))
    return Vectors(bounds_of(lengths), features, weights, concepts, int(lengths.max()))


def _count(
    shards: Sequence[Signals], matrices: Sequence[csr_array], threads: int
) -> tuple[Frequencies, list[Ints]]:
    """The frequencies over all shards, and where each shard's entries are among them."""
    pairs = list(zip(shards, matrices, strict=True))
    known = Frequencies.add(in_threads(lambda pair: Frequencies.count(*pair), pairs, threads))
    return known, in_threads(lambda pair: known.locate(*pair), pairs, threads)


def _same_places(one: csr_array, other: csr_array) -> bool:
    return np.array_equal(one.indptr, other.indptr) and np.array_equal(one.indices, other.indices)
