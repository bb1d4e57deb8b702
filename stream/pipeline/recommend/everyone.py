"""Every user's recommendations at once, for the topic and for `replay`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stream.events.digests import digests
from stream.model.arrays import Floats, compacted
from stream.model.recommend.scoring import NAMED_SHARERS, Picks
from stream.pipeline.neighbours import Voters
from stream.pipeline.recommend.state import RankerState


@dataclass(frozen=True)
class Recommendations:
    """Items for every user with a count in the window, best first."""

    users: pa.Array  # in code point order, the same as those of the lists
    items: pa.Array  # as written: the items that `picks` names, in code point order
    titles: pa.Array  # for each of `items`, its title or null
    picks: Picks
    weights: Floats  # segments x features, as fitted


def recommend_to_all(
    state: RankerState, users: pa.Array, voters: Voters, threads: int
) -> Recommendations:
    """`voters` has each user's neighbours, as places in `users`."""
    # The padding, -1, picks the last entry of `numbers` and of `places`.
    numbers = np.array([*(state.user_numbers.get(d, -1) for d in digests(users).tolist()), -1])
    places = np.full(len(state.user_numbers) + 1, -1, np.int32)
    places[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)

    config, neighbours = state.config, numbers.astype(np.int32)[voters.neighbours]
    named = NAMED_SHARERS * config.name_sharers
    picks = state.ranker.rank_all(
        numbers[:-1], state.limits(config.top), neighbours, voters.scores, named, threads
    )
    used, renumbered = compacted(picks.items, len(state.items))
    items = np.flatnonzero(used).tolist()
    return Recommendations(
        users,
        pa.array([state.items[item] for item in items], pa.string()),
        pa.array(map(state.title_of, items), pa.string()),
        picks._replace(items=renumbered, sharers=places[picks.sharers]),
        state.ranker.weights,
    )
