"""Lists as the JSON messages of the output topic, and digests that tell when one has changed."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from stream.events.digests import Digests, mix, padded_digests
from stream.model.arrays import Ints, bounds_of, marked, renumbering
from stream.model.threads import blocks
from stream.model.topk import MILLION
from stream.pipeline.messages.json_text import compact_json, joined, quoted
from stream.pipeline.neighbours import Lists
from stream.timeline.window import Window

CHUNK_LISTS = 2_000
CHUNK_NEIGHBOURS = 40_000


def render(
    lists: Lists, window: Window, *, final: bool, revision: int, rows: Ints | None = None
) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Chunks of (UTF-8 user ids, compact JSON messages) for `rows`, by default for everyone."""
    rows = np.arange(len(lists.users)) if rows is None else rows
    fields = {
        "window_start": window.start_time,
        "window_end": window.end_time,
        "final": final,
        "revision": revision,
        "similarity": lists.similarity,
    }
    pieces = _Pieces(lists, rows, compact_json(fields)[1:-1])
    size = min(CHUNK_LISTS, CHUNK_NEIGHBOURS // lists.neighbours.shape[1] + 1)
    for block in blocks(len(rows), size):
        keys = lists.users.take(rows[block]).cast(pa.binary())
        yield keys.to_pylist(), pieces.messages(rows[block])


def content_digests(lists: Lists) -> Digests:
    """For each user, a digest of the neighbours' names, scores and reasons, and of nothing else."""
    users, reasons = padded_digests(lists.users), padded_digests(lists.reasons)
    result = np.zeros(len(lists.users), np.uint64)
    for block in blocks(len(result), CHUNK_LISTS):
        neighbours = lists.neighbours[block]
        entries = mix(users[neighbours], _millionths(lists, block).astype(np.uint64))
        for reason in np.moveaxis(lists.because[block], 2, 0):
            entries = mix(entries, reasons[reason])
        # A sum is enough, as the order of a list follows from its scores and names.
        result[block] = mix(entries, entries).sum(axis=1, where=neighbours >= 0)
    return result


class _Pieces:
    """Every piece of text that a message can hold, so that a chunk of messages is one `take`."""

    def __init__(self, lists: Lists, rows: Ints, fields: str) -> None:
        # Only the names that `rows` need, so that a few lists cost little among many.
        listed, named = (
            marked(rows, len(lists.users) + 1),
            np.zeros(len(lists.reasons) + 1, np.bool_),
        )
        for block in blocks(len(rows), CHUNK_LISTS):
            listed[lists.neighbours[rows[block]]] = named[lists.because[rows[block]]] = True
        users = quoted(lists.users.filter(listed[:-1]))
        reasons = quoted(lists.reasons.filter(named[:-1]))
        self.users, self.reasons = renumbering(listed), renumbering(named)
        self.reasons[-1] = -1
        groups = [
            joined('{"user":', users, ","),
            pa.array([f'"score":{n // 1000}.{n % 1000:03}' for n in range(1001)]),
            pa.array([f'{n:03},"because":[' for n in range(1000)]),
            reasons,
            joined(",", reasons),
            pa.array(["]},"]),
            pa.array(["]}"]),
            pa.array([f'{fields},"similar":[']),
        ]
        self.lists = lists
        self.texts = pa.concat_arrays([group.cast(pa.large_binary()) for group in groups])
        self.starts = bounds_of(np.array([len(group) for group in groups]))[:-1].tolist()

    def messages(self, rows: Ints) -> list[bytes]:
        user, score, decimals, reason, next_reason, more, end, fields = self.starts
        neighbours, because = self.lists.neighbours[rows], self.reasons[self.lists.because[rows]]
        listed = neighbours >= 0

        # A message is a row of piece numbers, with -1 where it has nothing to say.
        entries = np.empty((*neighbours.shape, 4 + because.shape[2]), np.int32)
        thousandths, rest = np.divmod(_millionths(self.lists, rows), 1000)
        entries[..., 0] = user + self.users[neighbours]
        entries[..., 1] = score + thousandths
        entries[..., 2] = decimals + rest
        for place, concept in enumerate(np.moveaxis(because, 2, 0)):
            entries[..., 3 + place] = np.where(
                concept < 0, -1, concept + (next_reason if place else reason)
            )
        entries[..., -1] = end
        entries[:, :-1, -1][listed[:, 1:]] = more
        entries[~listed] = -1
        table = np.empty((len(rows), entries[0].size + 3), np.int32)
        table[:, 0], table[:, 1], table[:, -1] = user + self.users[rows], fields, end
        table[:, 2:-1] = entries.reshape(len(rows), -1)

        said = table >= 0
        _, offsets, text = self.texts.take(table[said]).buffers()
        bounds = np.frombuffer(offsets, np.int64)[bounds_of(said.sum(axis=1))]
        buffers = [None, pa.py_buffer(bounds), text]
        return list(pa.Array.from_buffers(pa.large_binary(), len(rows), buffers).to_pylist())


def _millionths(lists: Lists, rows: Ints | slice) -> Ints:
    millionths: Ints = np.rint(lists.scores[rows] * MILLION).astype(np.int32)
    return millionths
