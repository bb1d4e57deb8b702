"""The choices that say how records are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple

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


class Wanted(NamedTuple):
    """The columns to take from a table that does not hold our own events."""

    requirement: str  # these two make the message for a table that lacks some
    advice: str
    needed: Sequence[str]  # each a column's name, or a path that leads into one
    identifiers: Sequence[str]  # whose values must be exact
    nullable: Sequence[str]  # in which a word such as NA or None is no value
    optional: Sequence[str] = ()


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
    table: Wanted | None = None  # of a file that holds no events at all

    @property
    def wanted(self) -> Wanted | None:
        """None for a table of our own events."""
        if not (mapping := self.mapping):
            return self.table
        return Wanted(
            f"[input] needs the columns {', '.join(dict.fromkeys(mapping.paths))}",
            "If the table has no header, name its columns with --columns",
            needed=mapping.paths,
            identifiers=[
                *mapping.user,
                *mapping.id,
                *mapping.item,
                *chain(*mapping.concepts.values()),
            ],
            nullable=[*mapping.id, *mapping.item, *mapping.weight, "control"],
        )

    def on_topic(self, *, own: bool) -> ReadOptions:
        """Our own topics take the documented formats only: no mapping, and no other times."""
        return ReadOptions(self.format, times="strict") if own else replace(self, controls=False)


OWN_TOPIC = ReadOptions().on_topic(own=True)
