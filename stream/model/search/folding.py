"""Vectors with one weight for each concept: the norm of the weights of its features.

Their dot product is never below the true one. It is hardly above it where a concept's users all
have it at about the same time, as with news stories, and it takes half the postings or fewer.
"""

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel
from stream.model.vectors import Vectors

# Folding pays when true scores add up to at least this share of the folded ones.
TIGHT = 0.9


def worth_folding(vectors: Vectors) -> bool:
    """Whether it saves a third of the postings while staying tight."""
    terms = folded(vectors)
    shorter = 3 * len(terms.features) < 2 * len(vectors.features)
    return shorter and _total(vectors) > TIGHT * _total(terms)


def _total(vectors: Vectors) -> float:
    """The sum of the scores of all pairs of different users."""
    sums = np.bincount(vectors.features, vectors.weights)
    return float(np.square(sums).sum() - np.square(vectors.weights).sum())


def folded(vectors: Vectors) -> Vectors:
    """The features of the result are the concepts."""
    concepts = np.arange(vectors.concepts[-1] + 1, dtype=np.int32)
    # Only the pages written to take memory.
    features, weights = np.empty_like(vectors.features), np.empty_like(vectors.weights)
    bounds = np.empty_like(vectors.bounds)
    _fold(vectors, bounds, features, weights)
    return Vectors(bounds, features[: bounds[-1]], weights[: bounds[-1]], concepts, vectors.longest)


@kernel
def _fold(vectors: Vectors, bounds: Ints, concepts: Ints, norms: Floats) -> None:
    bounds[0] = end = 0
    for row in range(len(bounds) - 1):
        last, energy = -1, 0.0
        for entry in range(vectors.bounds[row], vectors.bounds[row + 1]):
            concept = vectors.concepts[vectors.features[entry]]
            end += concept != last
            energy = energy * (concept == last) + vectors.weights[entry] ** 2
            concepts[end - 1], norms[end - 1], last = concept, np.sqrt(energy), concept
        bounds[row + 1] = end
