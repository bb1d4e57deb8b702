"""Document frequencies: how many users have each feature. Those of shards add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, bounds_of, run_bounds, sorting_order
from stream.model.kernels import first_at_least, kernel, prefetch
from stream.model.signals import Signals

# A feature is a concept, then one of its coefficients. The longest window has 1 + 1,024 of them.
COEFFICIENT_BITS = 11


@dataclass(frozen=True)
class Frequencies:
    features: Ints  # ascending
    holders: Ints  # the number of users with each feature
    users: int

    @classmethod
    def count(cls, signals: Signals, coefficients: csr_array) -> Self:
        """The frequencies in one shard, from its matrix of signals x coefficients."""
        features = np.sort(_features(signals, coefficients))
        bounds = run_bounds(features)
        return cls(features[bounds[:-1]], np.diff(bounds).astype(np.int32), signals.users)

    @classmethod
    def add(cls, shards: Sequence[Self]) -> Self:
        """The frequencies over shards that have no user in common."""
        features = np.concatenate([shard.features for shard in shards])
        order = sorting_order(features)
        features = features[order]
        holders = np.concatenate([shard.holders for shard in shards])[order]
        firsts = run_bounds(features)[:-1]
        users = sum(shard.users for shard in shards)
        return cls(features[firsts], np.add.reduceat(holders, firsts, dtype=np.int32), users)

    @property
    def concepts(self) -> Ints:
        """The concept of each feature."""
        return self.features >> COEFFICIENT_BITS

    def locate(self, signals: Signals, coefficients: csr_array) -> Ints:
        """The place in `features` of each entry of a matrix that was counted."""
        places = np.empty(coefficients.nnz, np.int32)
        _locate(self.features, self._directory, _features(signals, coefficients), places)
        return places

    def idf(self, holders: Ints) -> Floats:
        return 1 + np.log((self.users + 1) / (holders + 1))

    @cached_property
    def _directory(self) -> Ints:
        """Concept -> its run of `features`."""
        return bounds_of(np.bincount(self.concepts))


def _features(signals: Signals, coefficients: csr_array) -> Ints:
    concepts = signals.concepts.astype(np.int64) << COEFFICIENT_BITS
    features: Ints = np.repeat(concepts, np.diff(coefficients.indptr))
    features |= coefficients.indices
    return features


@kernel
def _locate(features: Ints, directory: Ints, wanted: Ints, places: Ints) -> None:
    last = len(wanted) - 1
    for at in range(len(wanted)):
        prefetch(directory, wanted[min(at + 64, last)] >> COEFFICIENT_BITS)
        prefetch(features, directory[wanted[min(at + 32, last)] >> COEFFICIENT_BITS])
        concept = wanted[at] >> COEFFICIENT_BITS
        low, high = directory[concept], directory[concept + 1]
        places[at] = low + first_at_least(features[low:high], wanted[at])
