"""Who shared which item, and how recently."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, Mask, renumbering, run_bounds

TRENDING_INTERVALS = 7
HALF_LIFE = 8


class Shares(NamedTuple):
    """One entry for each user and item, by user and then by item."""

    bounds: Ints  # int64: user u has the entries from bounds[u] to bounds[u + 1]
    items: Ints  # int32
    ages: Ints  # int32: of the newest share, in intervals; the window's last has age 0
    recency: Floats  # min(1, the sum of 0.5^(age / 8) over the intervals with a share)

    @classmethod
    def of(cls, user: Ints, item: Ints, age: Ints, users: int) -> Shares:
        """Gather rows that come in any order. Sharing an item twice in an interval is once."""
        length = int(age.max()) + 1
        columns = item.astype(np.int64) * length + age
        table = csr_array(
            (np.ones(len(user), np.bool_), (user, columns)), (users, columns.max() + 1)
        )
        items, ages = np.divmod(table.indices, length)
        owners = np.repeat(np.arange(users), np.diff(table.indptr))
        starts = run_bounds(owners << 32 | items)[:-1]
        decay = 0.5 ** (np.arange(length) / HALF_LIFE)
        return cls(
            np.searchsorted(starts, table.indptr),
            items[starts].astype(np.int32),
            ages[starts].astype(np.int32),
            np.minimum(np.add.reduceat(decay[ages], starts), 1),
        )

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def where(self, kept: Mask) -> Shares:
        entries = np.flatnonzero(kept)
        bounds = np.searchsorted(entries, self.bounds)
        return Shares(bounds, self.items[entries], self.ages[entries], self.recency[entries])

    def of_items(self, kept: Mask) -> Shares:
        """The shares of some items, which are numbered anew."""
        shares = self.where(kept[self.items])
        return shares._replace(items=renumbering(kept)[shares.items])

    def sharers(self, items: int, intervals: int) -> Ints:
        """For each item, how many users shared it in the last `intervals`."""
        return np.bincount(self.items[self.ages < intervals], minlength=items)


def trending(sharers: Ints) -> Ints:
    """The items that have sharers, from the most to the fewest and then by number.

    >>> trending(np.array([2, 0, 5, 2]))
    array([2, 0, 3])
    """
    return np.argsort(-sharers, kind="stable")[: np.count_nonzero(sharers)]
