"""The shared concepts that add most to each score."""

import numpy as np

from stream.model.arrays import Floats, Ints, kernel
from stream.model.pairs import millionths, shared_entries, spread
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors

REASONS = 3
BLOCK_ROWS = 4096


def explain(vectors: Vectors, neighbours: Ints, threads: int, rows: Ints | None = None) -> Ints:
    """Rows x top x 3 concepts, padded with -1, for the neighbours of `rows` (default: everyone).

    They are ordered by their part of the score, rounded like it, then by their number.
    """
    users = np.arange(len(neighbours)) if rows is None else rows.astype(np.int64)
    because = np.full((*neighbours.shape, REASONS), -1, np.int32)
    longest = int(np.diff(vectors.bounds).max(initial=0))

    def explain_block(block: slice) -> None:
        dense, entries = np.zeros(len(vectors.concepts)), np.empty(longest + 1, np.int64)
        parts = np.empty(REASONS, np.int64)
        _explain(vectors, users[block], neighbours[block], because[block], dense, entries, parts)

    in_threads(explain_block, blocks(len(users), BLOCK_ROWS), threads)
    return because


@kernel
def _explain(
    vectors: Vectors,
    users: Ints,
    neighbours: Ints,
    because: Ints,
    dense: Floats,
    entries: Ints,
    parts: Ints,
) -> None:
    features, weights, concepts = vectors.features, vectors.weights, vectors.concepts
    for row in range(len(users)):
        spread(vectors, users[row], dense, 1.0)
        for rank in range(neighbours.shape[1]):
            if neighbours[row, rank] < 0:
                break
            shared = shared_entries(vectors, users[row], dense, neighbours[row, rank], entries)
            for place in range(REASONS):
                parts[place] = -1
            at = 0
            while at < shared:
                concept, total = concepts[features[entries[at]]], 0.0
                while at < shared and concepts[features[entries[at]]] == concept:
                    total += dense[features[entries[at]]] * weights[entries[at]]
                    at += 1
                part, place = millionths(total), REASONS - 1
                if part <= parts[place]:
                    continue
                while place > 0 and part > parts[place - 1]:
                    parts[place] = parts[place - 1]
                    because[row, rank, place] = because[row, rank, place - 1]
                    place -= 1
                parts[place], because[row, rank, place] = part, concept
        spread(vectors, users[row], dense, 0.0)
