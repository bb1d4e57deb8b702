"""Every user's recommendations at once, for the topic and for `replay`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from stream.events.digests import digests
from stream.model.arrays import Ints, compacted
from stream.model.recommend.scoring import NAMED_SHARERS, Picks
from stream.pipeline.neighbours import Lists, Voters
from stream.pipeline.recommend.state import RankerState


@dataclass(frozen=True)
class Recommendations:
    """Items for each of a shard's users, best first."""

    users: pa.Array  # as in the shard's lists
    names: pa.Array  # likewise: the sharers in `picks` are places in these
    items: pa.Array  # as written: the items that `picks` names, in code point order
    titles: pa.Array  # for each of `items`, its title or null
    picks: Picks


def recommend_to_all(
    state: RankerState, lists: Lists, voters: Voters, now: float, threads: int
) -> Recommendations:
    """`voters` has each user's neighbours, as places in the lists' names."""
    # The padding, -1, picks the last entry of `numbers` and of `places`.
    numbers = np.append(_numbers(state, lists.names), -1)
    users = numbers[:-1] if lists.users is lists.names else _numbers(state, lists.users)
    places = np.full(len(state.user_numbers) + 1, -1, np.int32)
    places[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)

    config, neighbours = state.config, numbers.astype(np.int32)[voters.neighbours]
    named = NAMED_SHARERS * config.name_sharers
    picks = state.ranker.rank_all(
        users, state.limits(config.top, now), neighbours, voters.scores, named, threads
    )
    used, renumbered = compacted(picks.items, len(state.items))
    items = np.flatnonzero(used).tolist()
    return Recommendations(
        lists.users,
        lists.names,
        pa.array([state.items[item] for item in items], pa.string()),
        pa.array(map(state.title_of, items), pa.string()),
        picks._replace(items=renumbered, sharers=places[picks.sharers]),
    )


def _numbers(state: RankerState, users: pa.Array) -> Ints:
    return np.array([state.user_numbers.get(d, -1) for d in digests(users).tolist()], np.int64)
