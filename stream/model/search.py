"""The exact search."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, Mask
from stream.model.vectors import Vectors


class Neighbours(NamedTuple):
    users: Ints
    scores: Floats


def nearest(vectors: Vectors, listable: Mask, top: int, threads: int) -> Neighbours:
    size = len(listable)
    matrix = csr_array(
        (vectors.weights, vectors.features, vectors.bounds), (size, len(vectors.concepts))
    )
    postings = matrix.T.tocsr()
    found = Neighbours(np.full((size, top), -1, np.int32), np.zeros((size, top)))
    for low in range(0, size, 256):
        for user, scores in enumerate(
            (matrix[low : low + 256] @ postings).toarray().round(6) * listable, low
        ):
            scores[user] = 0
            floor = np.partition(scores, -top)[-top] if top < size else 0
            best = np.flatnonzero(scores >= max(floor, 1e-7))
            best = best[np.argsort(-scores[best], kind="stable")[:top]]
            found.users[user, : len(best)] = best
            found.scores[user, : len(best)] = scores[best]
    return found
