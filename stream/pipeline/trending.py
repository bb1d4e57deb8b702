"""Counting the users that make an item or a concept trend."""

import numpy as np

from stream.model.arrays import Ints, run_bounds

TRENDING_INTERVALS = 7


def distinct_users(user: Ints, concept: Ints, concepts: int) -> Ints:
    """For each of that many concepts, its number of users among some rows."""
    pairs = np.sort(concept.astype(np.int64) << 32 | user)
    return np.bincount(pairs[run_bounds(pairs)[:-1]] >> 32, minlength=concepts)
