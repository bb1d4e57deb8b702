"""One numbering of the shards' concepts, in code point order, made a range of names at a time.

So only each range's names, and not all of them, have to fit in one Arrow array.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream.model.arrays import Ints, Mask
from stream.pipeline.counts import of_kind
from stream.pipeline.vocabulary import number_arrays

SAMPLES = 64  # names from each shard, by which the ranges are made about equal


class Concepts(NamedTuple):
    names: pa.Array  # in code point order
    hidden: Mask

    def sample(self) -> list[str]:
        names: list[str] = self.names[:: len(self.names) // SAMPLES + 1].to_pylist()
        return names

    def divided(self, cuts: Sequence[str]) -> list[Concepts]:
        """One range more than there are cuts."""
        places = [bisect_left(self.names, cut, key=pa.StringScalar.as_py) for cut in cuts]
        # A slice would take all the names along when it is sent.
        return [
            Concepts(pa.concat_arrays([self.names[low:high]]), self.hidden[low:high])
            for low, high in pairwise([0, *places, len(self.names)])
        ]

    def unnameable(self, *, name_items: bool) -> Mask:
        """Those that are never given as a reason. An item would tell who read it."""
        return self.hidden if name_items else self.hidden | of_kind(self.names, "item")


def cuts_between(samples: Sequence[Sequence[str]]) -> list[str]:
    """The names that divide all into as many ranges as there are samples."""
    names = sorted(name for sample in samples for name in sample)
    return [names[len(names) * cut // len(samples)] for cut in range(1, len(samples))]


def merged(shards: Sequence[Concepts]) -> tuple[Concepts, list[Ints]]:
    """The concepts of several shards as one, and the place among them of each shard's."""
    if len(shards) == 1:
        return shards[0], [np.arange(len(shards[0].names), dtype=np.int32)]
    names, places = number_arrays([shard.names for shard in shards])
    hidden = np.zeros(len(names), np.bool_)
    for shard, own in zip(shards, places, strict=True):
        hidden[own] = shard.hidden
    return Concepts(names, hidden), places
