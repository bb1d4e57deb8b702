"""From shards of signals to one matrix of users x features.

Shards are transformed twice, to count and then to weigh, which costs no more than keeping the
coefficients in between and takes much less memory.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, bounds_of
from stream.model.frequencies import Frequencies, SharedFeatures, features_of
from stream.model.kernels import kernel
from stream.model.signals import Signals
from stream.model.similarities import Similarity
from stream.model.threads import from_threads, in_threads


class Vectors(NamedTuple):
    """Sparse rows of positive weights with norm at most one, features ascending in each."""

    bounds: Ints  # int64: user u has the entries from bounds[u] to bounds[u + 1]
    features: Ints  # uint32
    weights: Floats  # float64
    concepts: Ints  # int32, ascending: the concept of each feature
    longest: int  # the most entries that a user has


@kernel
def feature_ahead(vectors: Vectors, entry: int) -> int:
    """For a pass over the entries: the feature whose place in a table is worth fetching now."""
    return int(vectors.features[min(entry + 48, len(vectors.features) - 1)])


def embed(shards: Sequence[Signals], similarity: Similarity, level: int, threads: int) -> Vectors:
    """Each user's vector, less the features that nobody else has, which add to no score."""
    concepts = max(int(shard.concepts.max()) for shard in shards) + 1
    users = sum(shard.users for shard in shards)
    known = [one.shared(concepts, users) for one in count(shards, similarity, level, threads)]
    return weigh(shards, similarity, level, known, threads)


def count(
    shards: Sequence[Signals], similarity: Similarity, level: int, threads: int
) -> list[Frequencies]:
    """The frequencies of each of the similarity's layouts."""

    def features(shard: Signals) -> list[tuple[Ints, int]]:
        return [(features_of(shard, one), one.shape[1]) for one in similarity(shard, level).layouts]

    return [
        Frequencies.of([features for features, _ in layout], layout[0][1])
        for layout in zip(*in_threads(features, shards, threads), strict=True)
    ]


def weigh(
    shards: Sequence[Signals],
    similarity: Similarity,
    level: int,
    known: Sequence[SharedFeatures],
    threads: int,
) -> Vectors:
    """The vectors of some shards. `known` is from the frequencies over all of them."""

    def rows(shard: Signals) -> tuple[Ints, Ints, Floats]:
        layouts, weights_for = similarity(shard, level)
        numbers = [one.locate(shard, layout) for one, layout in zip(known, layouts, strict=True)]
        weights = weights_for(known[0].idf[numbers[0]])
        kept = np.flatnonzero(numbers[-1] >= 0)
        lengths = np.diff(np.searchsorted(kept, layouts[-1].indptr[shard.profiles]))
        return lengths, numbers[-1][kept], weights[kept]

    features, weights = np.empty(known[-1].entries, np.uint32), np.empty(known[-1].entries)
    sizes, end = [], 0
    for size, more_features, more_weights in from_threads(rows, shards, threads):
        start, end = end, end + len(more_features)
        features[start:end], weights[start:end] = more_features, more_weights
        sizes.append(size)
    lengths = np.concatenate(sizes)
    return Vectors(
        bounds_of(lengths), features[:end], weights[:end], known[-1].concepts, int(lengths.max())
    )


def interleaved(parts: Sequence[Vectors], places: Sequence[Ints]) -> Vectors:
    """The vectors of several groups of users as one matrix, each group's rows at its `places`."""
    lengths = np.zeros(sum(map(len, places)), np.int64)
    for part, rows in zip(parts, places, strict=True):
        lengths[rows] = np.diff(part.bounds)
    bounds = bounds_of(lengths)
    features, weights = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1])
    for part, rows in zip(parts, places, strict=True):
        entries = np.repeat(bounds[rows] - part.bounds[:-1], lengths[rows])
        entries += np.arange(len(entries))
        features[entries], weights[entries] = part.features, part.weights
    return Vectors(bounds, features, weights, parts[0].concepts, int(lengths.max()))
