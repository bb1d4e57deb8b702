"""Document frequencies: how many users have each feature. Those of shards add up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, run_bounds
from stream.model.signals import Signals

# A feature is a concept and one of its coefficients. The longest window has 1 + 1,024 of them.
COEFFICIENT_BITS = 11


def features_of(signals: Signals, coefficients: csr_array) -> Ints:
    """The feature of each entry in a matrix of signals x coefficients."""
    concepts = signals.concepts.astype(np.int64) << COEFFICIENT_BITS
    features: Ints = np.repeat(concepts, np.diff(coefficients.indptr)) | coefficients.indices
    return features


@dataclass(frozen=True)
class Frequencies:
    features: Ints  # ascending
    holders: Ints  # the number of users with each feature
    users: int

    @classmethod
    def count(cls, signals: Signals, coefficients: csr_array) -> "Frequencies":
        features = np.sort(features_of(signals, coefficients))
        bounds = run_bounds(features)
        return cls(features[bounds[:-1]], np.diff(bounds), len(signals.profiles) - 1)

    @classmethod
    def add(cls, shards: Sequence["Frequencies"]) -> "Frequencies":
        """The frequencies over shards that have no user in common."""
        features = np.concatenate([shard.features for shard in shards])
        holders = np.concatenate([shard.holders for shard in shards])
        order = np.argsort(features)
        features = features[order]
        starts = run_bounds(features)[:-1]
        users = sum(shard.users for shard in shards)
        return cls(features[starts], np.add.reduceat(holders[order], starts), users)

    def locate(self, features: Ints) -> Ints:
        return np.searchsorted(self.features, features)

    def idf(self, places: Ints) -> Floats:
        return 1 + np.log((self.users + 1) / (self.holders[places] + 1))
