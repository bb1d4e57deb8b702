"""Who really turned out alike: the `tfidf` lists of the test period, graded by rank."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from stream.model.arrays import Floats, Ints, Mask
from stream.pipeline.evaluation.metrics import CUTOFFS, as_matrix, ndcg
from stream.pipeline.evaluation.split import Split
from stream.pipeline.lists import Lists, Recipe, similar_users

GRADES = np.repeat([2, 1], [10, 20])
DEPTH = max(CUTOFFS)


@dataclass(frozen=True)
class Truth:
    users: pa.Array  # those with a list in the test period
    judged: pa.Array  # those of them whose lists from training are judged
    grades: csr_array  # judged x users

    @classmethod
    def among(cls, known: pa.Array, counts: pa.Table, split: Split, recipe: Recipe) -> "Truth":
        """The truth for and about the `known` users. Nobody could have foretold the others."""
        # One interval for the whole period: tfidf is blind to time, and windows have a limit.
        inside = counts["interval"].to_numpy() - split.test.start
        whole = counts.set_column(2, "interval", [inside // split.test.length])
        lists = similar_users(
            whole,
            replace(split.test, end=1, length=1),
            replace(recipe, similarity="tfidf", top=len(GRADES), min_active=1, search="exact"),
            lambda users: split.erasures.hides(users) | ~is_among(users, known),
        )
        judged = is_among(lists.users, known) & (lists.neighbours[:, 0] >= 0)
        grades = as_matrix(lists.neighbours[judged], GRADES, len(lists.users))
        return cls(lists.users, lists.users.filter(judged), grades)

    def ndcg(self, lists: Lists) -> Floats:
        """Judged users x cutoffs. A user without a list scores zero."""
        return ndcg(aligned(lists, self.judged, self.users), self.grades)


def aligned(lists: Lists, rows: pa.Array, names: pa.Array) -> Ints:
    """The lists of the users `rows`, as places in `names`. Whoever is missing becomes padding."""
    padded = np.pad(lists.neighbours, ((0, 1), (0, 0)), constant_values=-1)
    return np.append(places_in(names, lists.users), -1)[padded[places_in(lists.users, rows)]]


def places_in(known: pa.Array, names: pa.Array) -> Ints:
    """The place of each name among the known ones, or -1."""
    return np.asarray(pc.index_in(names, known).fill_null(-1).to_numpy())


def is_among(names: pa.Array, known: pa.Array) -> Mask:
    return places_in(known, names) >= 0
