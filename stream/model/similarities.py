"""The four similarities. Each turns signals into unit vectors whose dot product is the score.

A similarity needs document frequencies, which depend on all users, so it works in two steps: it
says which coefficients to count, and weighs them once it is given their idf.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from stream.model.arrays import Floats, run_sums
from stream.model.signals import Signals, with_values
from stream.model.wavelet import anchored_approximation, approximation


class Draft(NamedTuple):
    """A chunk's vectors before weighting. A layout is a matrix of signals x coefficients."""

    layouts: tuple[csr_array, ...]  # the first has the entries with an idf; the last, the vectors'
    weigh: Callable[[Floats], Floats]  # from the idf of the first's entries to the last's weights


Similarity = Callable[[Signals, int], Draft]


def multiscale(signals: Signals, level: int) -> Draft:
    """`(2 M(A_0) + M(B_l)) / 3`, where `M(A)` is the cosine of `A(sqrt(x))^0.7 * idf`."""
    whole = approximation(signals.length, 0)
    blocks = anchored_approximation(signals.start, signals.length, level)
    roots = with_values(signals.counts, np.sqrt(signals.counts.data))
    coefficients = roots @ hstack([whole, blocks], format="csr")
    coefficients.sort_indices()

    def weigh(idf: Floats) -> Floats:
        weights = coefficients.data**0.7 * idf
        lasting = weights * (coefficients.indices == 0)
        timed = weights - lasting
        mixed: Floats = _unit(signals, coefficients, lasting) * np.sqrt(2 / 3)
        mixed += _unit(signals, coefficients, timed) * np.sqrt(1 / 3)
        return mixed

    return Draft((coefficients,), weigh)


def f1(signals: Signals, level: int) -> Draft:
    """The paper's first: `E(w_u) E(w_v) cos(A_l(w_u), A_l(w_v))` summed over shared concepts.

    The sum is divided by the norms of both users' energies.
    """
    haar = approximation(signals.length, level)
    layout = signals.counts @ haar
    layout.sort_indices()

    def weigh(idf: Floats) -> Floats:
        components = _components(signals, idf)
        energy = run_sums(components**2, signals.counts.indptr)
        shapes = with_values(signals.counts, components) @ haar
        shapes.sort_indices()
        scale = energy / np.sqrt(run_sums(shapes.data**2, shapes.indptr))
        weights = shapes.data * np.repeat(scale, np.diff(shapes.indptr))
        return _unit(signals, shapes, weights)

    return Draft((signals.counts, layout), weigh)


def f2(signals: Signals, level: int) -> Draft:
    """The paper's second: the cosine of the components `w` over all concepts and intervals."""

    def weigh(idf: Floats) -> Floats:
        return _unit(signals, signals.counts, _components(signals, idf))

    return Draft((signals.counts,), weigh)


def tfidf(signals: Signals, level: int) -> Draft:
    """The time-blind baseline: the cosine of `sqrt(a concept's total count) * idf`."""
    totals = signals.counts @ csr_array(np.ones((signals.length, 1)))

    def weigh(idf: Floats) -> Floats:
        return _unit(signals, totals, np.sqrt(totals.data) * idf)

    return Draft((totals,), weigh)


SIMILARITIES: Mapping[str, Similarity] = {
    "multiscale": multiscale,
    "f1": f1,
    "f2": f2,
    "tfidf": tfidf,
}


def _components(signals: Signals, idf: Floats) -> Floats:
    """`w`: each count over the user's highest count in that interval, times its idf."""
    counts: Floats = signals.counts.data
    moments = signals.moments()
    highest: Floats = np.zeros(signals.users * signals.length)
    np.maximum.at(highest, moments, counts)
    return counts / highest[moments] * idf


def _unit(signals: Signals, layout: csr_array, weights: Floats) -> Floats:
    """The weights of the entries of `layout`, scaled so that each user's have norm one."""
    bounds = layout.indptr[signals.profiles]
    norms: Floats = np.sqrt(run_sums(weights**2, bounds))
    return weights / np.repeat(norms, np.diff(bounds))
