"""The messages that a refresh could send, with digests that tell which of them have changed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from stream.events.digests import Digests, digests, mix
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.lists import content_digests, render
from stream.pipeline.neighbours import Lists
from stream.pipeline.recommendations import Recommendations


class TopicUpdate(NamedTuple):
    """One output topic's messages: a digest for each key, and a way to render some rows."""

    digests: dict[bytes, int]
    render: Callable[..., Iterator[tuple[list[bytes], list[bytes]]]]


def lists_update(lists: Lists, erasures: Erasures, *, preview: bool) -> TopicUpdate:
    """For previews a list has changed when its neighbours have, otherwise when any of it has.

    A `forget` changes the user's own list and all that name the user, even where the neighbours
    stay: their reasons may have come from the erased counts. Likewise a `hide` changes the lists
    of all who mentioned the item, since any of them may have been sent with it as a reason.
    """
    erased = (erasures.erased_through(lists.users) + 1).astype(np.uint64)
    identity = mix(erased, digests(lists.users))
    result = identity + np.uint64(xxh3_64_intdigest(lists.similarity.encode()))
    result += lists.withheld if preview else content_digests(lists)
    padded = np.append(identity, np.uint64(0))
    for neighbours in lists.neighbours.T:
        result = mix(result, padded[neighbours])
    return TopicUpdate(_by_key(lists.users, result), partial(render, lists))


def items_update(items: Recommendations | None, *, names_only: bool) -> TopicUpdate:
    """With `names_only`, recommendations have changed only when their items have."""
    if items is None:
        return TopicUpdate({}, lambda *_, **__: iter(()))
    result = items.item_digests() if names_only else items.content_digests()
    return TopicUpdate(_by_key(items.users, result), items.render)


def _by_key(users: pa.Array, values: Digests) -> dict[bytes, int]:
    return dict(zip(users.cast(pa.binary()).to_pylist(), values.tolist(), strict=True))
