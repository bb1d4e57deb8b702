"""Digests by which a refresh between closes finds the lists that it has to send."""

import numpy as np
from xxhash import xxh3_64_intdigest

from stream.events.digests import Digests, digests
from stream.pipeline.erasure import Erasures
from stream.pipeline.lists import Lists
from stream.pipeline.render import content_digests

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def change_digests(lists: Lists, erasures: Erasures, *, preview: bool) -> Digests:
    """For previews a list has changed when its neighbours have, otherwise when any of it has.

    A `forget` changes the user's own list and all that name the user, even where the neighbours
    stay: their reasons may have come from the erased counts.
    """
    erased = (erasures.erased_through(lists.users) + 1).astype(np.uint64)
    identity = digests(lists.users) + erased * _MIXER
    result = identity + np.uint64(xxh3_64_intdigest(lists.similarity.encode()))
    if not preview:
        result += content_digests(lists)
    for neighbour in np.append(identity, np.uint64(0))[lists.neighbours.T]:
        result = (result ^ (result >> np.uint64(32))) * _MIXER + neighbour
    return result
