"""Learning the features' weights from the feed's own clicks: a conditional logit with a prior.

The loss is convex, so Newton's method finds its one minimum in a few steps, with no setting.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream.model.arrays import Floats, Ints, bounds_of
from stream.model.kernels import kernel
from stream.model.recommend.features import FEATURES
from stream.model.recommend.scoring import softmax

# Segments x features: what a feed starts with. `python -m benchmarks.prior` fits and prints it.
PRIOR = np.hstack(
    [
        # The shares at six scales, the segment's at two, the age, and whether unseen.
        [
            [0.44, 0.36, 0.08, -0.03, 0.21, 0.19, 0.36, 0.19, -0.05, 0],
            [-0.16, 0.47, 0.16, -0.16, 0.05, 0.04, 0.25, 0.09, -0.04, -0.04],
            [0.05, 0.41, -0.1, -0.03, 0.26, 0.02, 0.4, 0.12, -0.05, 0.11],
        ],
        # Seven kinds of link, the vote, the match, and whether unread. No public file
        # teaches the last, nor the vote and match of a reader with no items: those are set by hand.
        [
            [0, 0, 0, 0, 0, 0, 0, 0.9, 0.5, 1],
            [0.73, 0.25, 0.35, 0.36, 0.06, 0.35, 0.24, 0.49, 0.33, 1],
            [0, -0.03, 0.46, 0.43, 0.27, 0.23, 0.42, 0.51, 0.29, 1],
        ],
    ]
)
# As much as some hundred clicks, so that a small feed stays near the prior.
PRIOR_STRENGTH = 20.0
_MOST_STEPS = 12


class Example(NamedTuple):
    """A click on one of the candidates that the user would have had just before."""

    segment: int
    features: Floats  # features x candidates
    clicked: int


def fit(
    examples: Sequence[Example], prior: Floats = PRIOR, strength: float = PRIOR_STRENGTH
) -> Floats:
    """Segments x features. A feature that never varies keeps the prior's weight."""
    fitted = [
        _minimise([one for one in examples if one.segment == segment], start, strength)
        for segment, start in enumerate(prior)
    ]
    # The last digits depend on the processor, and lists must not.
    return np.round(fitted, 3)


def _minimise(examples: Sequence[Example], prior: Floats, strength: float) -> Floats:
    if not examples:
        return prior
    tables = np.concatenate([one.features.ravel() for one in examples])
    bounds = bounds_of(np.array([one.features.size for one in examples]))
    clicked = np.array([one.clicked for one in examples])
    longest = max(one.features.shape[1] for one in examples)

    def measure(weights: Floats) -> tuple[float, Floats, Floats]:
        gradient, hessian = strength * (weights - prior), strength * np.eye(len(prior))
        loss = float(gradient @ (weights - prior)) / 2
        scratch = np.empty((len(FEATURES) + 1, longest), np.float32)
        loss += _add_derivatives(tables, bounds, clicked, weights, scratch, gradient, hessian)
        return loss, gradient, hessian + np.tril(hessian, -1).T

    weights, (loss, gradient, hessian), size = prior, measure(prior), 1.0
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 0.1:
            break
        if (tried := measure(weights - size * step))[0] < loss:
            weights, (loss, gradient, hessian), size = weights - size * step, tried, 1.0
        else:
            size /= 2
    return weights


@kernel
def _add_derivatives(
    tables: Floats,
    bounds: Ints,
    clicked: Ints,
    weights: Floats,
    scratch: Floats,
    gradient: Floats,
    hessian: Floats,
) -> float:
    """Add those of the log loss, the Hessian's on and below its diagonal. Returns the loss."""
    loss, count = 0.0, len(weights)
    for example in range(len(clicked)):
        size = (bounds[example + 1] - bounds[example]) // count
        features, chances = scratch[:count], scratch[count, :size]
        for feature in range(count):
            for place in range(size):
                features[feature, place] = tables[bounds[example] + feature * size + place]
        softmax(features, weights, chances)
        loss -= np.log(chances[clicked[example]] + 1e-30)
        for feature in range(count):
            mean = 0.0
            for place in range(size):
                mean += chances[place] * features[feature, place]
            gradient[feature] += mean - features[feature, clicked[example]]
            for place in range(size):
                features[feature, place] -= mean
        for place in range(size):
            for feature in range(count):
                weighted = chances[place] * features[feature, place]
                for other in range(feature + 1):
                    hessian[feature, other] += weighted * features[other, place]
    return loss
