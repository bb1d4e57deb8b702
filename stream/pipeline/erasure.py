"""What `forget`, `hide` and `show` do to counts and lists. Names are known by digest only."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import DecodedControl
from stream.events.controls import Marker, markers_of, twin, winners
from stream.events.digests import MENTION, SEPARATOR, Digests, digests, mention_digest, user_digest
from stream.events.limits import ITEM_PREFIX, MENTION_PREFIX
from stream.model.arrays import Mask
from stream.model.threads import blocks

_BLOCK_NAMES = 2**17


@dataclass(frozen=True)
class Erasures:
    """False if nothing is forgotten or hidden."""

    # For each forgotten user, and each name that they are mentioned by, the newest interval erased.
    forgotten: Mapping[int, int] = field(default_factory=dict)
    hidden: frozenset[int] = frozenset()

    @classmethod
    def from_controls(cls, controls: Iterable[DecodedControl], interval: int) -> Self:
        return cls.from_markers(markers_of(controls), interval)

    @classmethod
    def from_markers(cls, markers: Iterable[Marker], interval: int) -> Self:
        latest = winners(markers)
        hidden = [one.target for one in latest if one.action == "hide"]
        return cls(
            {one.target: int(one.time // interval) for one in latest if one.action == "forget"},
            # A digest does not show whether it is a twin. If not, its twin matches no name.
            frozenset([*hidden, *map(twin, hidden)]),
        )

    def __bool__(self) -> bool:
        return bool(self.forgotten or self.hidden)

    def since(self, start: int) -> Self:
        """Without each `forget` from before that interval, as the store drops those."""
        return replace(self, forgotten={d: i for d, i in self.forgotten.items() if i >= start})

    def mentions_of(self, handles: Iterable[tuple[str, str]]) -> dict[int, int]:
        """For `forgotten`, the handles of those (user, handle) whose user is forgotten."""
        erased = ((self.forgotten.get(user_digest(user), -1), handle) for user, handle in handles)
        return {mention_digest(handle): last for last, handle in sorted(erased) if last >= 0}

    def forgetting(self, more: Mapping[int, int]) -> Self:
        later = {d: last for d, last in more.items() if last > self.forgotten.get(d, -1)}
        return replace(self, forgotten={**self.forgotten, **later})

    def hiding_mentions(self, handles: Iterable[str]) -> Self:
        return replace(self, hidden=self.hidden.union(map(mention_digest, handles)))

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
        return np.isin(digests(users), self.hidden_digests)

    @cached_property
    def hidden_digests(self) -> Digests:
        return np.fromiter(self.hidden, np.uint64)

    @cached_property
    def all_digests(self) -> Digests:
        return np.append(self.hidden_digests, np.fromiter(self.forgotten, np.uint64))


def as_written(concepts: pa.Array) -> pa.Array:
    """Concepts as they are recommended and hidden: items lose their prefix, others keep theirs."""
    items = pc.starts_with(concepts, ITEM_PREFIX)
    if not items.true_count:
        return concepts
    bare = pc.binary_replace_slice(concepts, 0, len(ITEM_PREFIX), "")
    return pc.if_else(items, bare, concepts)


def hidden_items(items: pa.Array, erasures: Erasures) -> Mask:
    """Which of these items, as written, are hidden or mention a forgotten or hidden user."""
    marks = np.zeros(len(items), np.bool_)
    if erasures.hidden:
        marks |= _among(items, SEPARATOR, erasures.hidden_digests)
    if erasures and (mentions := pc.starts_with(items, MENTION_PREFIX)).true_count:
        names = pc.binary_replace_slice(items.filter(mentions), 0, len(MENTION_PREFIX), "")
        # A store of the first release has only the digest of the user.
        erased = _among(names, MENTION, erasures.all_digests)
        erased |= _among(names, b"", erasures.all_digests)
        marks[mentions.to_numpy(zero_copy_only=False)] |= erased
    return marks


def hidden_concepts(concepts: pa.Array, erasures: Erasures) -> Mask:
    """Which of these concepts nobody may be shown. They still count towards scores."""
    return hidden_items(as_written(concepts) if erasures.hidden else concepts, erasures)


def _among(names: pa.Array, prefix: bytes, known: Digests) -> Mask:
    def hashed() -> Iterator[Digests]:
        yield np.empty(0, np.uint64)
        for block in blocks(len(names), _BLOCK_NAMES):
            yield digests(pc.binary_replace_slice(names[block].cast(pa.binary()), 0, 0, prefix))

    return np.isin(np.concatenate(list(hashed())), known)
