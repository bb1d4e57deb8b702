"""The catalogue arranged for requests: which items have a concept or label, and which are alike."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_array, csr_array

from stream.events.digests import Digests, digests
from stream.model.arrays import Floats, Ints
from stream.model.recommend.concepts import SLOTS
from stream.model.recommend.reads import NEVER
from stream.model.threads import blocks

# Hashing holds the GIL, which requests need: this many names take a third of a millisecond.
_NAMES_AT_ONCE = 2048


def slots_of(concepts: pa.Array) -> Ints:
    return (_digests(concepts) % np.uint64(SLOTS)).astype(np.int32)


class _Lookup(NamedTuple):
    """Where some distinct names are, by their digests."""

    known: Digests  # ascending
    places: Ints

    @classmethod
    def of(cls, names: pa.Array) -> Self:
        order = np.argsort(found := _digests(names))
        return cls(found[order], order)

    def find(self, wanted: Digests) -> Ints:
        """-1 for those that are not there."""
        if not len(self.known):
            return np.full(len(wanted), -1)
        at = np.minimum(self.known.searchsorted(wanted), len(self.known) - 1)
        return np.where(self.known[at] == wanted, self.places[at], -1)


class ItemIndex:
    """Items are known by their rows in the catalogue. Never changed, so any thread may read it."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.items, self.titles = table["item"].combine_chunks(), table["title"].combine_chunks()
        self.published = table["published"].fill_null(NEVER).to_numpy().astype(np.int64)
        self._names, self._concepts = self._matrix("concepts")
        self._slots = slots_of(self._names)
        self.has_concepts = self._concepts.nnz > 0

    def prepared(self) -> Self:
        """Make now what only requests need, so that the first of them does not have to."""
        _ = self._rows, self._postings, self._unit_vectors
        return self

    def of_items(self, items: pa.Array) -> pa.Table:
        """The rows of some items, as written, at a cost that does not grow with the catalogue."""
        if not len(self.table):
            return self.table
        rows = self._rows.find(_digests(items))
        return self.table.take(np.unique(rows[rows >= 0]))

    def rows_in(self, other: ItemIndex) -> Ints:
        """Each item's row in another catalogue, or -1."""
        rows = np.full(len(self.table), -1)
        if len(other.table):
            rows[self._rows.places] = other._rows.find(self._rows.known)
        return rows

    def concept_slots(self, rows: Ints) -> tuple[Ints, Ints]:
        """The bounds of each row's run of slots, and the runs. The row -1 has none."""
        bounds, listed = np.zeros(len(rows) + 1, np.int64), rows >= 0
        chosen = self._concepts[rows[listed]]
        bounds[1:][listed] = np.diff(chosen.indptr)
        return bounds.cumsum(), self._slots[chosen.indices]

    def holders(self, name: str) -> Ints:
        """The items that have a concept or label."""
        found, wanted = [np.zeros(0, np.int64)], digests(pa.array([name]))
        for lookup, matrix in self._postings:
            if (place := lookup.find(wanted)[0]) >= 0:
                found.append(matrix.indices[matrix.indptr[place] : matrix.indptr[place + 1]])
        return np.concatenate(found)

    def alike(self, row: int) -> tuple[Ints, Floats]:
        """The items that share a concept with one, each with the cosine of their idf weights."""
        if row < 0 or self._concepts.indptr[row] == self._concepts.indptr[row + 1]:
            return np.zeros(0, np.int64), np.zeros(0)
        by_item, by_concept = self._unit_vectors
        cosines = by_item[[row]] @ by_concept
        return cosines.indices, cosines.data

    def _matrix(self, column: str) -> tuple[pa.Array, csr_array]:
        """A column's distinct names, and items x names."""
        lists = self.table[column].combine_chunks()
        names = lists.flatten().dictionary_encode()
        # In code point order, so that an item's concepts are not in the order of arrival.
        order = pc.sort_indices(names.dictionary).to_numpy()
        columns = np.argsort(order).astype(np.int32)[names.indices.to_numpy()]
        rows = lists.value_parent_indices().to_numpy().astype(np.int32)
        ones, shape = np.ones(len(names), np.int8), (len(lists), len(order))
        return names.dictionary.take(order), csr_array((ones, (rows, columns)), shape)

    @cached_property
    def _rows(self) -> _Lookup:
        return _Lookup.of(self.items)

    @cached_property
    def _postings(self) -> list[tuple[_Lookup, csc_array]]:
        matrices = (self._names, self._concepts), self._matrix("labels")
        return [(_Lookup.of(names), matrix.tocsc()) for names, matrix in matrices]

    @cached_property
    def _unit_vectors(self) -> tuple[csr_array, csr_array]:
        concepts = self._concepts
        holders = np.bincount(concepts.indices, minlength=concepts.shape[1])
        idf = 1 + np.log((len(self.table) + 1) / (holders + 1))
        shrink = 1 / np.maximum(np.sqrt(concepts @ idf**2), 1)
        weights = idf[concepts.indices] * np.repeat(shrink, np.diff(concepts.indptr))
        unit = csr_array((weights, concepts.indices, concepts.indptr), concepts.shape)
        return unit, csr_array(unit.T)


def _digests(names: pa.Array) -> Digests:
    parts = (digests(names[block]) for block in blocks(len(names), _NAMES_AT_ONCE))
    return np.concatenate([np.zeros(0, np.uint64), *parts])
