"""The catalogue arranged for requests: which items have a concept or label, and which are alike."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csc_array, csr_array

from stream.events.digests import digests
from stream.model.arrays import Floats, Ints, Mask, marked
from stream.model.recommend.concepts import SLOTS


def slots_of(concepts: pa.Array) -> Ints:
    return (digests(concepts) % np.uint64(SLOTS)).astype(np.int32)


class ItemIndex:
    def __init__(self, catalogue: pa.Table, numbers: Ints, items: int) -> None:
        """`numbers` has each row's number among that many `items`."""
        self._catalogue, self._numbers, self._items = catalogue, numbers, items
        self._names, self.concepts = self._matrix("concepts")
        self.slots = slots_of(self._names)[self.concepts.indices]

    def allows(self, having: Sequence[str], without: Sequence[str], items: int) -> Mask:
        """Which of that many items have all of some concepts or labels, and none of the others."""
        allowed = np.ones(items, np.bool_)
        for name in having:
            allowed &= marked(self._holders(name), items)
        for name in without:
            allowed[self._holders(name)] = False
        return allowed

    def alike(self, item: int) -> tuple[Ints, Floats]:
        """The items that share a concept with one, each with the cosine of their idf weights."""
        if item >= self._items or self.concepts.indptr[item] == self.concepts.indptr[item + 1]:
            return np.zeros(0, np.int64), np.zeros(0)
        by_item, by_concept = self._unit_vectors
        cosines = by_item[[item]] @ by_concept
        return cosines.indices, cosines.data

    def _matrix(self, column: str) -> tuple[pa.Array, csr_array]:
        """A column's distinct names, and items x names."""
        lists = self._catalogue[column].combine_chunks()
        names = lists.flatten().dictionary_encode()
        places = self._numbers[lists.value_parent_indices().to_numpy()], names.indices.to_numpy()
        shape = self._items, len(names.dictionary)
        # In code point order, so that an item's concepts are not in the order of arrival.
        order = pc.sort_indices(names.dictionary).to_numpy()
        columns = np.argsort(order)[places[1]]
        return names.dictionary.take(order), csr_array(
            (np.ones(len(names)), (places[0], columns)), shape
        )

    def _holders(self, name: str) -> Ints:
        found = [np.zeros(0, np.int64)]
        for places, matrix in self._postings:
            if (place := places.get(name)) is not None:
                found.append(matrix.indices[matrix.indptr[place] : matrix.indptr[place + 1]])
        return np.concatenate(found)

    @cached_property
    def _postings(self) -> list[tuple[dict[str, int], csc_array]]:
        return [
            ({name: place for place, name in enumerate(names.to_pylist())}, matrix.tocsc())
            for names, matrix in ((self._names, self.concepts), self._matrix("labels"))
        ]

    @cached_property
    def _unit_vectors(self) -> tuple[csr_array, csr_array]:
        idf = 1 + np.log((len(self._numbers) + 1) / (self.concepts.sum(axis=0) + 1))
        weighted = self.concepts * idf
        norms = np.sqrt((weighted**2).sum(axis=1))
        unit = csr_array(weighted * (1 / np.maximum(norms, 1))[:, None])
        return unit, csr_array(unit.T)
