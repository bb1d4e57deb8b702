"""Lists as the JSON messages of the output topic, and digests that tell when one has changed."""

import json
from collections.abc import Iterator

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream.model.arrays import Ints
from stream.pipeline.lists import Lists
from stream.pipeline.window import Window


def render(
    lists: Lists, window: Window, *, final: bool, revision: int, rows: Ints | None = None
) -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Chunks of (UTF-8 user ids, compact JSON messages) for `rows`, by default for everyone."""
    rows = np.arange(len(lists.users)) if rows is None else rows
    users, reasons = lists.users.to_pylist(), lists.reasons.to_pylist()
    head = {
        "window_start": window.start_time,
        "window_end": window.end_time,
        "final": final,
        "revision": revision,
        "similarity": lists.similarity,
    }
    for low in range(0, len(rows), 2000):
        chunk = rows[low : low + 2000].tolist()
        messages = [
            {"user": users[row], **head, "similar": _similar(lists, row, users, reasons)}
            for row in chunk
        ]
        yield (
            [users[row].encode() for row in chunk],
            [json.dumps(m, separators=(",", ":"), ensure_ascii=False).encode() for m in messages],
        )


def content_digests(lists: Lists) -> NDArray[np.uint64]:
    """For each user, a digest of the neighbours' names, scores and reasons."""
    users, reasons = lists.users.to_pylist(), lists.reasons.to_pylist()
    texts = (json.dumps(_similar(lists, row, users, reasons)).encode() for row in range(len(users)))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64)


def _similar(lists: Lists, row: int, users: list[str], reasons: list[str]) -> list[object]:
    return [
        {"user": users[user], "score": score, "because": [reasons[c] for c in because if c >= 0]}
        for user, score, because in zip(
            lists.neighbours[row].tolist(),
            lists.scores[row].tolist(),
            lists.because[row].tolist(),
            strict=True,
        )
        if user >= 0
    ]
