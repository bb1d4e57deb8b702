"""The choices that say how records are read."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from stream.events.limits import MAX_RECORD_BYTES
from stream.events.mapping import FieldMapping
from stream.events.times import Spelling

if TYPE_CHECKING:
    from stream.events.registry.client import Registry

Format = Literal[
    "auto",
    "twitter-v1",
    "twitter-v2",
    "twitter-user-compliance",
    "twitter-tweet-compliance",
    "bluesky",
    "mastodon",
]


@dataclass(frozen=True)
class ReadOptions:
    format: Format = "auto"  # of the records that are not in our own format
    mapping: FieldMapping | None = None
    times: Spelling = "any"
    encoding: str | None = None  # of a file; else Unicode, as its first bytes show
    columns: tuple[str, ...] = ()  # of a table with no header
    separator: str | None = None  # between a table's cells; else the one that fits its columns
    max_page_bytes: int = MAX_RECORD_BYTES  # of a record that holds several posts
    # Whether our control records pass a mapping by. On someone else's topic they must not.
    controls: bool = True
    registry: Registry | None = None  # of the schemas of framed records

    def on_topic(self, *, own: bool) -> ReadOptions:
        """Our own topics take the documented formats only: no mapping, and no other times."""
        return ReadOptions(self.format, times="strict") if own else replace(self, controls=False)


OWN_TOPIC = ReadOptions().on_topic(own=True)
