"""Hidden items and tags. They still count towards scores, but no message names them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import SEPARATOR, digests
from stream.events.schema import ITEM_PREFIX
from stream.model.arrays import Mask
from stream.model.threads import blocks
from stream.pipeline.erasure import Erasures

_BLOCK_NAMES = 2**17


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
