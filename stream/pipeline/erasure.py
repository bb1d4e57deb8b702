"""What `forget`, `hide` and `show` do to counts and lists. Names are known by digest only."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import DecodedControl
from stream.events.digests import SEPARATOR, digests, item_digest, user_digest
from stream.events.limits import ITEM_PREFIX
from stream.model.arrays import Mask
from stream.model.threads import blocks

_BLOCK_NAMES = 2**17


def target(control: DecodedControl) -> int:
    """The digest of the user or item that a control record is about."""
    return user_digest(control.user) if control.user else item_digest(control.item or "")


@dataclass(frozen=True)
class Erasures:
    # For each forgotten user, the newest interval erased.
    forgotten: Mapping[int, int] = field(default_factory=dict)
    hidden: frozenset[int] = frozenset()

    @classmethod
    def from_controls(cls, controls: Iterable[DecodedControl], interval: int) -> Erasures:
        forgotten: dict[int, int] = {}
        hidden: dict[int, bool] = {}
        # The latest time wins, and at equal times hiding does.
        for control in sorted(controls, key=lambda one: (one.time, one.action == "hide")):
            if control.action == "forget":
                forgotten[target(control)] = int(control.time // interval)
            else:
                hidden[target(control)] = control.action == "hide"
        return cls(forgotten, frozenset(digest for digest, hide in hidden.items() if hide))

    def erased_through(self, users: pa.Array) -> npt.NDArray[np.int64]:
        """For each user, the newest interval erased, or -1."""
        if not self.forgotten:
            return np.full(len(users), -1)
        return np.array([self.forgotten.get(d, -1) for d in digests(users).tolist()], np.int64)

    def survives(
        self, users: pa.DictionaryArray, interval: int | npt.NDArray[np.int64]
    ) -> npt.NDArray[np.bool_]:
        """Which rows no `forget` covers."""
        erased = self.erased_through(users.dictionary)[users.indices.to_numpy()]
        return np.asarray(erased < interval)

    def hides(self, users: pa.Array) -> npt.NDArray[np.bool_]:
        if not self.hidden:
            return np.zeros(len(users), bool)
        return np.isin(digests(users), np.fromiter(self.hidden, np.uint64))


def as_written(concepts: pa.Array) -> pa.Array:
    """Concepts as they are recommended and hidden: items lose their prefix, others keep theirs."""
    items = pc.starts_with(concepts, ITEM_PREFIX)
    if not items.true_count:
        return concepts
    bare = pc.binary_replace_slice(concepts, 0, len(ITEM_PREFIX), "")
    return pc.if_else(items, bare, concepts)


def hidden_items(items: pa.Array, erasures: Erasures) -> Mask:
    """Which of these items, as written, are hidden."""
    marks = np.zeros(len(items), np.bool_)
    if erasures.hidden:
        hidden = np.fromiter(erasures.hidden, np.uint64)
        for block in blocks(len(items), _BLOCK_NAMES):
            # What `item_digest` hashes.
            texts = pc.binary_replace_slice(items[block].cast(pa.binary()), 0, 0, SEPARATOR)
            marks[block] = np.isin(digests(texts), hidden)
    return marks


def hidden_concepts(concepts: pa.Array, erasures: Erasures) -> Mask:
    return hidden_items(as_written(concepts) if erasures.hidden else concepts, erasures)
