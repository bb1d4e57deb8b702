"""The shared concepts that add most to each score."""

import numpy as np

from stream.model.arrays import Ints, Mask
from stream.model.kernels import kernel
from stream.model.leaders import millionths
from stream.model.pairs import Overlap, fetch, hold, overlap, overlap_room
from stream.model.threads import blocks, in_threads
from stream.model.vectors import Vectors

REASONS = 3
BLOCK_ROWS = 4096


def explain(vectors: Vectors, rows: Ints, neighbours: Ints, unnamed: Mask, threads: int) -> Ints:
    """Rows x top x 3 concepts, padded with -1, for the users `rows` and their `neighbours`.

    Concepts are ordered by their part of the score, rounded like it, then by their number.
    Those that `unnamed` marks are passed over.
    """
    users = rows.astype(np.int64)
    because = np.full((*neighbours.shape, REASONS), -1, np.int32)

    def explain_block(block: slice) -> None:
        room, parts = overlap_room(vectors), np.empty(REASONS, np.int64)
        others = neighbours[block].astype(np.int64)
        _explain(vectors, room, unnamed, users[block], others, parts, because[block])

    in_threads(explain_block, blocks(len(users), BLOCK_ROWS), threads)
    return because


@kernel
def _explain(
    vectors: Vectors,
    room: Overlap,
    unnamed: Mask,
    users: Ints,
    neighbours: Ints,
    parts: Ints,
    because: Ints,
) -> None:
    for row in range(len(users)):
        listed = 0
        while listed < neighbours.shape[1] and neighbours[row, listed] >= 0:
            fetch(vectors, neighbours[row, listed])
            listed += 1
        hold(vectors, room, users[row], True)
        for rank in range(listed):
            shared = overlap(vectors, room, users[row], neighbours[row, rank])
            _choose(vectors.concepts, unnamed, room, shared, parts, because[row, rank])
        hold(vectors, room, users[row], False)


@kernel
def _choose(
    concepts: Ints, unnamed: Mask, room: Overlap, shared: int, parts: Ints, chosen: Ints
) -> None:
    """Add up the overlap by concept and keep the largest parts. The first of equals stays ahead."""
    parts[:] = -1
    total = 0.0
    for at in range(shared):
        concept = concepts[room.features[at]]
        total += room.parts[at]
        if at + 1 < shared and concepts[room.features[at + 1]] == concept:
            continue
        part = millionths(total)
        total = 0.0
        if part <= parts[-1] or unnamed[concept]:
            continue
        place = REASONS
        while place > 0 and part > parts[place - 1]:
            place -= 1
            if place + 1 < REASONS:
                parts[place + 1], chosen[place + 1] = parts[place], chosen[place]
            parts[place], chosen[place] = part, concept
