"""The baseline for recommendations: what is most read, with each read fading by a half-life."""

import numpy as np

from stream.model.arrays import Ints, Mask, marked

# From a minute to a month, each about three times the last.
HALF_LIVES = np.array(
    [60, 120, 300, 900, 3600, 10_800, 43_200, 86_400, 259_200, 604_800, 2_592_000]
)
_LEADERS = 500


class MostRead:
    """At every half-life at once. It shares no code with the ranker that it is there to judge."""

    def __init__(self, offered: Mask) -> None:
        # The logarithm of the sum of 2^(time / half-life), whose order never changes with time.
        self._scores = np.full((len(HALF_LIVES), len(offered)), -np.inf)
        self._offered, self._pruned = offered, 0
        self._leaders: Ints = np.zeros(0, np.int64)

    def add(self, item: Ints, time: Ints, weight: Ints) -> None:
        kept = self._offered[item] & (weight > 0)
        item, time, weight = item[kept], time[kept], np.log2(weight[kept])
        np.logaddexp2.at(self._scores.T, item, time[:, None] / HALF_LIVES + weight[:, None])
        self._leaders = np.flatnonzero(marked(np.append(self._leaders, item), len(self._offered)))
        # An item comes back when it is next read, and until then nothing can fall behind it.
        if len(self._leaders) > max(self._pruned + 200, _LEADERS):
            best = np.argpartition(-self._scores[:, self._leaders], _LEADERS)[:, :_LEADERS]
            self._leaders = np.unique(self._leaders[best])
            self._pruned = len(self._leaders)

    def top(self, own: Ints, length: int) -> Ints:
        """Half-lives x length, padded with -1: the leading items that are not a user's `own`."""
        items = self._leaders[~marked(own, len(self._offered))[self._leaders]]
        # Indexing would lay the scores out by item, which makes every step here slower.
        scores, rows = -self._scores.take(items, axis=1), np.arange(len(HALF_LIVES))[:, None]
        if len(items) > length:
            best = np.argpartition(scores, length)[:, :length]
        else:
            best = np.broadcast_to(np.arange(len(items)), scores.shape)
        order = np.argsort(scores[rows, best], kind="stable")
        ranked = np.full((len(HALF_LIVES), length), -1)
        ranked[:, : best.shape[1]] = items[best[rows, order]]
        return ranked
