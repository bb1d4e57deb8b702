"""Digests that tell which of a refresh's messages differ from those already published."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from stream.events.digests import Digests, digests, mix
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.render import Messages
from stream.pipeline.neighbours import Lists


def list_digests(
    lists: Lists, messages: Messages, erasures: Erasures, *, preview: bool, name_items: bool
) -> dict[bytes, int]:
    """For previews a list has changed when its neighbours have, otherwise when any of it has.

    A `forget` changes the user's own list and all that name the user, even where the neighbours
    stay: their reasons may have come from the erased counts. Likewise a `hide` changes the lists
    of all who mentioned the item, since any of them may have been sent with it as a reason.
    Turning `name_items` off changes every list.
    """

    def identities(users: pa.Array) -> Digests:
        return mix((erasures.erased_through(users) + 1).astype(np.uint64), digests(users))

    own = identities(lists.users)
    result = own + np.uint64(xxh3_64_intdigest(f"{lists.similarity} {name_items}".encode()))
    result += lists.withheld if preview else messages.digests()
    padded = np.append(own if lists.names is lists.users else identities(lists.names), np.uint64(0))
    for neighbours in lists.neighbours.T:
        result = mix(result, padded[neighbours])
    return _by_key(lists.users, result)


def item_digests(messages: Messages, *, names_only: bool) -> dict[bytes, int]:
    """With `names_only`, recommendations have changed only when their items or titles have.

    A title counts because it goes with the user who supplied it.
    """
    return _by_key(messages.users, messages.digests(*["item", "title"] * names_only))


def _by_key(users: pa.Array, values: Digests) -> dict[bytes, int]:
    return dict(zip(users.cast(pa.binary()).to_pylist(), values.tolist(), strict=True))
