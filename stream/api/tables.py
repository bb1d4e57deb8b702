"""Lists and recommendations as Arrow tables, with a row for each entry."""

import numpy as np
import pyarrow as pa

from stream.model.arrays import Ints, bounds_of
from stream.pipeline.lists import Lists
from stream.pipeline.recommendations import Recommendations


def lists_table(lists: Lists) -> pa.Table:
    rows, ranks = entries = np.nonzero(lists.neighbours >= 0)
    return pa.table(
        {
            "user": lists.users.take(rows),
            "rank": ranks + 1,
            "neighbour": lists.users.take(lists.neighbours[entries]),
            "score": lists.scores[entries],
            "because": _names(lists.reasons, lists.because[entries]),
        }
    )


def items_table(recommendations: Recommendations) -> pa.Table:
    users, picks = recommendations.users, recommendations.picks
    rows, ranks = entries = np.nonzero(picks.items >= 0)
    columns = {
        "user": users.take(rows),
        "rank": ranks + 1,
        "item": recommendations.items.take(picks.items[entries]),
        "title": recommendations.titles.take(picks.items[entries]),
        "score": picks.scores[entries],
        "neighbours": picks.neighbours[entries].astype(np.int64),
    }
    if picks.sharers.shape[2]:
        columns["shared_by"] = _names(users, picks.sharers[entries])
    return pa.table(columns)


def _names(names: pa.Array, places: Ints) -> pa.Array:
    """A list of names for each row of places, without its padding."""
    filled = places >= 0
    offsets = bounds_of(filled.sum(axis=1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, names.take(places[filled]))
