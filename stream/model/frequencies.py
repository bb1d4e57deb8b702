"""Document frequencies: how many users have each feature. Those of shards add up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, bounds_of, run_bounds, sorting_order
from stream.model.kernels import first_at_least, kernel, prefetch
from stream.model.signals import Signals


class Frequencies(NamedTuple):
    """A feature is a place in a flat table of concepts x coefficients."""

    features: Ints  # ascending
    holders: Ints  # the number of users with each feature
    width: int  # the number of coefficients

    @classmethod
    def of(cls, shards: Sequence[Ints], width: int) -> "Frequencies":
        """From what `features_of` gives for each shard."""
        features = np.concatenate(shards)
        features.sort()
        holders = np.empty(len(features), np.int32)  # only the pages written to take memory
        distinct = _collapse(features, holders)
        return cls(features[:distinct].copy(), holders[:distinct], width)

    @classmethod
    def add(cls, parts: Sequence["Frequencies"]) -> "Frequencies":
        """The frequencies over groups that have no user in common."""
        features = np.concatenate([part.features for part in parts])
        order = sorting_order(features)
        features = features[order]
        holders = np.concatenate([part.holders for part in parts])[order]
        firsts = run_bounds(features)[:-1]
        totals = np.add.reduceat(holders, firsts, dtype=np.int32)
        return cls(features[firsts], totals, parts[0].width)

    def shared(self, concepts: int, users: int) -> "SharedFeatures":
        """Call once every user is counted."""
        kept = np.flatnonzero(self.holders > 1)
        holders = self.holders[kept]
        concept, coefficient = np.divmod(self.features[kept], self.width)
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
