"""One numbering for the names in a column whose chunks have dictionaries of their own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.model.arrays import Ints


def number_names(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct names in code point order, and each row's place among them.

    Names that a dictionary holds and no row uses are included.
    """
    merged = column.unify_dictionaries().combine_chunks()
    distinct = merged.dictionary.dictionary_encode()
    order = pc.sort_indices(distinct.dictionary).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return distinct.dictionary.take(order), rank[distinct.indices.to_numpy()][
        merged.indices.to_numpy()
    ]
