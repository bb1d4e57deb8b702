"""The concepts that the most users have mentioned lately."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from stream.events.digests import item_digest
from stream.model.recommend.shares import TRENDING_INTERVALS, Shares, trending
from stream.pipeline.counts import of_kind, rows_where, rows_within
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import without_display
from stream.pipeline.vocabulary import number_names
from stream.timeline.window import Window

TRENDING_CONCEPTS = 100


def trending_concepts(
    counts: pa.Table, window: Window, erasures: Erasures
) -> list[tuple[str, int, list[int]]]:
    """Each with its distinct users over the last seven intervals, and its users in each of them.

    Items trend on their own, and what is hidden counts for nothing.
    """
    recent = replace(window, length=min(window.length, TRENDING_INTERVALS))
    rows = rows_where(without_display(rows_within(counts, recent)), lambda c: ~of_kind(c, "item"))
    if not len(rows):
        return []
    (users, user), (concepts, concept) = number_names(rows["user"]), number_names(rows["concept"])
    age = window.end - 1 - rows["interval"].to_numpy()
    shown = ~erasures.hides(users)[user]
    if not shown.any():
        return []
    user, concept, age = user[shown], concept[shown], age[shown]

    sharers = Shares.of(user, concept, age, len(users)).sharers(len(concepts), recent.length)
    best = trending(sharers)[: TRENDING_CONCEPTS + len(erasures.hidden)]
    # Sealed counts have one row for a user, concept and interval.
    cells = np.bincount(concept * recent.length + age, minlength=len(concepts) * recent.length)
    history = cells.reshape(-1, recent.length)[best, ::-1]
    names = concepts.take(best).to_pylist()
    found = zip(names, sharers[best].tolist(), history.tolist(), strict=True)
    return [one for one in found if item_digest(one[0]) not in erasures.hidden][:TRENDING_CONCEPTS]
