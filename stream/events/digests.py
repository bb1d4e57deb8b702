"""Stable 64-bit digests of names. They are stored, so a change needs a new store format."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from stream.events.text import normalise

Digests = npt.NDArray[np.uint64]

# No UTF-8 text holds this byte, so names joined by it can always be told apart.
SEPARATOR = b"\xff"
MENTION = SEPARATOR * 2


def user_digest(user: str) -> int:
    return xxh3_64_intdigest(user.encode())


def item_digest(item: str) -> int:
    return xxh3_64_intdigest(SEPARATOR + item.encode())


def mention_digest(name: str) -> int:
    """Of a user's id or handle, as it follows `mention:` in a concept."""
    return xxh3_64_intdigest(MENTION + normalise(name).removeprefix("@").encode())


def digests(names: pa.Array) -> Digests:
    """One digest for each name. Of user names, it equals `user_digest`."""
    encoded = names.cast(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def mix(digest: Digests, more: Digests) -> Digests:
    return (digest ^ digest >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) + more


def padded_digests(names: pa.Array) -> Digests:
    """The names' digests, then a zero for the padding, -1, to pick."""
    return np.append(digests(names), np.uint64(0))
