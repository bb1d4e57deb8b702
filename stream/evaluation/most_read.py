"""The baseline for recommendations: what is most read, with each read fading by a half-life."""

import numpy as np

from stream.model.arrays import Ints, Mask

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
        for scores, half_life in zip(self._scores, HALF_LIVES, strict=True):
            np.logaddexp2.at(scores, item, time / half_life + weight)
        self._leaders = np.union1d(self._leaders, item)
        # An item comes back when it is next read, and until then nothing can fall behind it.
        if len(self._leaders) > max(self._pruned + 200, _LEADERS):
            best = np.argpartition(-self._scores[:, self._leaders], _LEADERS)[:, :_LEADERS]
            self._leaders = np.unique(self._leaders[best])
            self._pruned = len(self._leaders)

    def top(self, own: Ints, length: int) -> Ints:
        """Half-lives x length, padded with -1: the leading items that are not a user's `own`."""
        items = self._leaders[np.isin(self._leaders, own, invert=True, kind="table")]
        scores = -self._scores[:, items]
        if len(items) > length:
            best = np.argpartition(scores, length)[:, :length]
        else:
            best = np.broadcast_to(np.arange(len(items)), scores.shape)
        order = np.argsort(np.take_along_axis(scores, best, 1), kind="stable")
        ranked = np.full((len(HALF_LIVES), length), -1)
        ranked[:, : best.shape[1]] = items[np.take_along_axis(best, order, 1)]
        return ranked
