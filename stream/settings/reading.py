"""The settings that say how records are read."""

import codecs
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from stream.events.mapping import FieldMapping
from stream.events.reader import Format, Reader
from stream.events.times import Spelling
from stream.settings.values import KafkaNames, Section, setting


def _encoding(name: str) -> str:
    try:
        b" ".decode(name, errors="ignore")
    except LookupError:
        raise ValueError("should be a text encoding, such as utf-8 or windows-1252") from None
    return codecs.lookup(name).name


class Reading(Section):
    input_topics: KafkaNames = setting(
        (), "A further topic to read, and never write to. Repeatable.", flag="--input"
    )
    input: FieldMapping | None = setting(
        None, "Where the fields of an event are in the records of files and of --input.", flag=None
    )
    format: Format = setting(
        "auto",
        "For records that do not show theirs: twitter-user-compliance or twitter-tweet-compliance. "
        "Or insist on twitter-v1, twitter-v2, bluesky or mastodon.",
    )
    day_first: bool = setting(False, "Read 03/04/2025 as 3 April.")
    month_first: bool = setting(False, "Read 03/04/2025 as March 4.")
    encoding: Annotated[str, AfterValidator(_encoding)] | None = setting(
        None, "Encoding of a file that is not Unicode, such as windows-1252."
    )

    @model_validator(mode="after")
    def _one_order(self) -> Self:
        if self.day_first and self.month_first:
            raise ValueError("--day-first and --month-first exclude each other")
        return self

    @property
    def reader(self) -> Reader:
        """For files. `on_topic` gives the one for a topic."""
        times: Spelling = (
            "day-first" if self.day_first else "month-first" if self.month_first else "any"
        )
        return Reader(self.format, self.input, times, self.encoding)
