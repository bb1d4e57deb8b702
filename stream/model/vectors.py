"""From chunks of signals to one matrix of users x features.

Chunks are transformed twice, to count and then to weigh, which costs no more than keeping the
coefficients in between and takes much less memory.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, bounds_of, run_bounds, run_places, sorting_order
from stream.model.kernels import first_at_least, kernel, prefetch
from stream.model.signals import Signals
from stream.model.similarities import Similarity
from stream.model.threads import from_threads, in_threads


class Frequencies(NamedTuple):
    """A feature is a place in a flat table of concepts x coefficients."""

    features: Ints  # ascending
    holders: Ints  # the number of users with each feature
    width: int  # the number of coefficients

    @classmethod
    def of(cls, chunks: Sequence[Ints], width: int) -> Frequencies:
        """From what `features_of` gives for each chunk."""
        features = np.concatenate(chunks)
        features.sort()
        holders = np.empty(len(features), np.int32)  # only the pages written to take memory
        distinct = _collapse(features, holders)
        return cls(features[:distinct].copy(), holders[:distinct], width)

    @classmethod
    def add(cls, parts: Sequence[Frequencies]) -> Frequencies:
        """The frequencies over groups that have no user in common, or no feature."""
        if len(parts) == 1:
            return parts[0]
        features = np.concatenate([part.features for part in parts])
        order = sorting_order(features)
        features = features[order]
        holders = np.concatenate([part.holders for part in parts])[order]
        firsts = run_bounds(features)[:-1]
        totals = np.add.reduceat(holders, firsts, dtype=np.int32)
        return cls(features[firsts], totals, parts[0].width)

    def divided(self, concepts: Ints) -> list[Frequencies]:
        """A part for each range of concepts. `concepts` has the bounds of the ranges."""
        if len(concepts) == 2:
            return [self]
        return [
            Frequencies(self.features[low:high], self.holders[low:high], self.width)
            for low, high in pairwise(np.searchsorted(self.features, concepts * self.width))
        ]

    def shared(self) -> Frequencies:
        """Those that several users have. Call once every user is counted."""
        kept = np.flatnonzero(self.holders > 1)
        return Frequencies(self.features[kept], self.holders[kept], self.width)

    def numbered(self, concepts: int, users: int) -> SharedFeatures:
        """Call on the shared ones."""
        holders = self.holders
        concept, coefficient = np.divmod(self.features, self.width)
        return SharedFeatures(
            concept.astype(np.int32),
            coefficient.astype(np.int16),
            bounds_of(np.bincount(concept, minlength=concepts)),
            1 + np.log((users + 1) / (np.append(holders, 1) + 1)),
            int(holders.sum()),
        )


class SharedFeatures(NamedTuple):
    """The features that several users have, numbered in order. No other adds to a score."""

    concepts: Ints
    coefficients: Ints
    bounds: Ints  # concept -> its run of features
    idf: Floats  # by feature, and last, for -1 to pick, that of a feature with one user
    entries: int  # how many times they occur in all

    def locate(self, signals: Signals, matrix: csr_array) -> Ints:
        """The number of the feature of each entry in a matrix of signals x coefficients, or -1."""
        numbers = np.empty(matrix.nnz, np.int32)
        _locate(
            self.bounds, self.coefficients, signals.concepts, matrix.indptr, matrix.indices, numbers
        )
        return numbers


def features_of(signals: Signals, matrix: csr_array) -> Ints:
    """The feature of each entry in a matrix of signals x coefficients."""
    width = matrix.shape[1]
    # Half the bits take half the memory and half the time to sort.
    kind = np.uint32 if (int(signals.concepts.max()) + 1) * width <= 2**32 else np.int64
    features: Ints = np.repeat(signals.concepts.astype(kind) * width, np.diff(matrix.indptr))
    features += matrix.indices.astype(kind)
    return features


@kernel
def _collapse(values: Ints, lengths: Ints) -> int:
    """Move one value of each run to the front, and note the runs' lengths. Returns how many."""
    run, length, last = np.uint64(0), 0, values[0]
    for value in values:
        new = value != last
        run += np.uint64(new)
        length = length * (not new) + 1
        values[run], lengths[run], last = value, length, value
    return int(np.int64(run)) + 1


@kernel
def _locate(
    bounds: Ints, coefficients: Ints, concepts: Ints, rows: Ints, wanted: Ints, numbers: Ints
) -> None:
    last = len(concepts) - 1
    for signal in range(len(concepts)):
        prefetch(bounds, concepts[min(signal + 32, last)])
        prefetch(coefficients, bounds[concepts[min(signal + 16, last)]])
        low = bounds[concepts[signal]]
        known = coefficients[low : bounds[concepts[signal] + 1]]
        for entry in range(rows[signal], rows[signal + 1]):
            at = first_at_least(known, wanted[entry])
            numbers[entry] = low + at if at < len(known) and known[at] == wanted[entry] else -1


class Vectors(NamedTuple):
    """Sparse rows of positive weights with norm at most one, features ascending in each."""

    bounds: Ints  # int64: user u has the entries from bounds[u] to bounds[u + 1]
    features: Ints  # uint32
    weights: Floats  # float64
    concepts: Ints  # int32, ascending: the concept of each feature
    longest: int  # the most entries that a user has

    def take(self, rows: Ints) -> Vectors:
        """A copy of some rows."""
        bounds = bounds_of(self.bounds[rows + 1] - self.bounds[rows])
        entries = run_places(self.bounds, rows)
        return self._replace(
            bounds=bounds, features=self.features[entries], weights=self.weights[entries]
        )


class Group(NamedTuple):
    """The vectors of some of the users."""

    vectors: Vectors
    users: Ints  # int64, ascending: the number of each row's user among all

    def block(self, rows: slice) -> Group:
        bounds = self.vectors.bounds[rows.start : rows.stop + 1]
        return Group(self.vectors._replace(bounds=bounds), self.users[rows])


@kernel
def feature_ahead(vectors: Vectors, entry: int) -> int:
    """For a pass over the entries: the feature whose place in a table is worth fetching now."""
    return int(vectors.features[min(entry + 48, len(vectors.features) - 1)])


def embed(chunks: Sequence[Signals], similarity: Similarity, level: int, threads: int) -> Vectors:
    """Each user's vector, less the features that nobody else has, which add to no score."""
    concepts = max(int(chunk.concepts.max()) for chunk in chunks) + 1
    users = sum(chunk.users for chunk in chunks)
    counted = count(chunks, similarity, level, threads)
    known = [one.shared().numbered(concepts, users) for one in counted]
    return weigh(chunks, similarity, level, known, threads)


def count(
    chunks: Sequence[Signals], similarity: Similarity, level: int, threads: int
) -> list[Frequencies]:
    """The frequencies of each of the similarity's layouts."""

    def features(chunk: Signals) -> list[tuple[Ints, int]]:
        return [(features_of(chunk, one), one.shape[1]) for one in similarity(chunk, level).layouts]

    return [
        Frequencies.of([features for features, _ in layout], layout[0][1])
        for layout in zip(*in_threads(features, chunks, threads), strict=True)
    ]


def weigh(
    chunks: Sequence[Signals],
    similarity: Similarity,
    level: int,
    known: Sequence[SharedFeatures],
    threads: int,
) -> Vectors:
    """The vectors of some chunks. `known` is from the frequencies over all of them."""

    def rows(chunk: Signals) -> tuple[Ints, Ints, Floats]:
        layouts, weights_for = similarity(chunk, level)
        numbers = [one.locate(chunk, layout) for one, layout in zip(known, layouts, strict=True)]
        weights = weights_for(known[0].idf[numbers[0]])
        kept = np.flatnonzero(numbers[-1] >= 0)
        lengths = np.diff(np.searchsorted(kept, layouts[-1].indptr[chunk.profiles]))
        return lengths, numbers[-1][kept], weights[kept]

    features, weights = np.empty(known[-1].entries, np.uint32), np.empty(known[-1].entries)
    sizes, end = [], 0
    for size, more_features, more_weights in from_threads(rows, chunks, threads):
        start, end = end, end + len(more_features)
        features[start:end], weights[start:end] = more_features, more_weights
        sizes.append(size)
    lengths = np.concatenate(sizes)
    return Vectors(
        bounds_of(lengths), features[:end], weights[:end], known[-1].concepts, int(lengths.max())
    )


def interleaved(groups: Sequence[Group]) -> Group:
    """Groups with no user in common, as one."""
    if len(groups) == 1:
        return groups[0]
    users = np.sort(np.concatenate([group.users for group in groups]))
    places = [np.searchsorted(users, group.users) for group in groups]
    lengths = np.zeros(len(users), np.int64)
    for (part, _), rows in zip(groups, places, strict=True):
        lengths[rows] = np.diff(part.bounds)
    bounds = bounds_of(lengths)
    features, weights = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1])
    for (part, _), rows in zip(groups, places, strict=True):
        entries = run_places(bounds, rows)
        features[entries], weights[entries] = part.features, part.weights
    concepts = groups[0].vectors.concepts
    return Group(Vectors(bounds, features, weights, concepts, int(lengths.max())), users)
