"""Taking what is erased out of published messages, while no refresh can replace them."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from stream.broker.publisher import Outgoing
from stream.broker.reader import latest_by_key
from stream.broker.topics import Topics
from stream.events.digests import item_digest, user_digest
from stream.events.limits import ITEM_PREFIX
from stream.pipeline.erasure import Erasures


def redactions(topics: Topics, topic: str, erasures: Erasures, revision: int) -> Iterator[Outgoing]:
    for key, value in latest_by_key(topics, topic).items():
        message = json.loads(value)
        if user_digest(message["user"]) in erasures.forgotten:
            yield Outgoing(key, None, 0)
        elif (redacted := _without(message, erasures)) != message:
            # No list has this digest, so the next refresh replaces the message.
            yield Outgoing(key, to_json(redacted | {"revision": revision}), 0)


def _without(part: Any, erasures: Erasures) -> Any:
    """A part of a message, less each entry in it that names an erased user or item."""
    if isinstance(part, dict):
        return {name: _without(value, erasures) for name, value in part.items()}
    if isinstance(part, list):
        return [_without(entry, erasures) for entry in part if not _erased(entry, erasures)]
    return part


def _erased(entry: str | dict[str, Any], erasures: Erasures) -> bool:
    name = entry if isinstance(entry, str) else entry.get("user") or entry["item"]
    digests = user_digest(name), item_digest(name.removeprefix(ITEM_PREFIX))
    return any(digest in erasures.forgotten or digest in erasures.hidden for digest in digests)
