"""The titles that events gave their items, kept so that one user's can be taken back."""

from collections import Counter, defaultdict

import numpy as np

from stream.events.limits import TITLE_PREFIX
from stream.model.arrays import Ints, Mask, grown

_ROW = np.dtype(
    [("user", np.int32), ("text", np.int32), ("interval", np.int64), ("count", np.int64)]
)


class Titles:
    def __init__(self) -> None:
        self._rows, self._size = np.zeros(0, _ROW), 0
        self._numbers: dict[str, int] = {}
        self._texts: list[tuple[str, str]] = []  # items and titles
        self._counts: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self._size]

    def of(self, item: str) -> str | None:
        """The newest interval's title; of several, the commonest, then the first."""
        if not (counts := self._counts.get(item)):
            return None
        given = [(-interval, -count, title) for (interval, title), count in counts.items() if count]
        return min(given)[2] if given else None

    def number(self, concept: str) -> int:
        """The number, for `add`, of a title as it is counted."""
        if concept not in self._numbers:
            item, _, title = concept.removeprefix(TITLE_PREFIX).rpartition("\n")
            self._numbers[concept] = len(self._texts)
            self._texts.append((item, title))
        return self._numbers[concept]

    def add(self, user: Ints, text: Ints, interval: Ints, count: Ints) -> None:
        first, self._size = self._size, self._size + len(user)
        self._rows = grown(self._rows, self._size)
        new = self.rows[first:]
        new["user"], new["text"], new["interval"], new["count"] = user, text, interval, count
        self._tally(new, 1)

    def take_back(self, rows: Mask) -> None:
        self._tally(self.rows[rows], -1)
        self.rows["count"][rows] = 0

    def _tally(self, rows: np.ndarray, sign: int) -> None:
        pairs, pair = np.unique(rows["interval"] << 32 | rows["text"], return_inverse=True)
        totals = np.bincount(pair, rows["count"], len(pairs)).astype(np.int64)
        for key, total in zip(pairs.tolist(), totals.tolist(), strict=True):
            item, title = self._texts[key & 2**32 - 1]
            self._counts[item][key >> 32, title] += sign * total
