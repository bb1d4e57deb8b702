"""One record at a time, in any format, as posts. `event_of` makes a concept event of a post."""

from typing import Any, get_args

from pydantic import ValidationError

from stream.events.limits import MAX_RECORD_BYTES
from stream.events.options import OWN_TOPIC, Format, ReadOptions
from stream.events.platforms import bluesky, mastodon, native, twitter, twitter_v1, twitter_v2
from stream.events.platforms.fields import refusal_of
from stream.events.platforms.post import (
    Instruction,
    Outcome,
    Post,
    Refusal,
    Skip,
    control_of,
    event_of,
)
from stream.events.records import parse_record
from stream.events.schema import Action

__all__ = [
    "Instruction",
    "Outcome",
    "Post",
    "Refusal",
    "Skip",
    "control_of",
    "event_of",
    "read_posts",
]

_PLATFORMS = {
    "bluesky": bluesky,
    "mastodon": mastodon,
    "twitter-v1": twitter_v1,
    "twitter-v2": twitter_v2,
}
_CONTROLS = get_args(Action)
_TOO_LARGE = Refusal(f"the record is over {MAX_RECORD_BYTES:,} bytes")
_GNIP = Refusal(
    "the record is in Gnip's Activity Streams format, which is not read. "
    "Export the tweets in the original (v1.1) format"
)


def read_posts(
    record: bytes | None,
    arrived: float,
    options: ReadOptions = OWN_TOPIC,
    stamp: float | None = None,
) -> list[Outcome]:
    """What a record holds: one outcome, or one for each post of a page. Never raises on bad input.

    A concept event is a post too, and a post with no concept is still a post, since a model may
    find some. The limits on an event are checked when it is decoded, not here. `stamp` is the
    record's Kafka timestamp, and `arrived` the Unix time at which it was received.
    """
    if record is None:
        # Change data capture follows each deletion with one.
        return [Skip("a tombstone") if options.mapping else Refusal("the record is empty (null)")]
    if len(record) > options.max_page_bytes:
        return [_TOO_LARGE]
    if not record.strip():
        return [Skip("a keep-alive")]
    try:
        document = parse_record(record, options.registry)
    except ValueError as error:
        return [Refusal(str(error))]
    try:
        if options.mapping and not (options.controls and document.get("control") in _CONTROLS):
            outcomes = native.read_mapped(document, options.mapping, options.times, stamp)
        elif native.recognises(document):
            outcomes = [native.read(document, options.times)]
        else:
            outcomes = _from_platform(document, options.format, arrived if stamp is None else stamp)
    except ValidationError as error:
        return [refusal_of(error)]
    if len(record) > MAX_RECORD_BYTES and len(outcomes) < 2:
        return [_TOO_LARGE]
    return outcomes or [Skip("an empty page")]


def _from_platform(document: dict[str, Any], named: Format, received: float) -> list[Outcome]:
    if twitter.is_compliance_result(document):
        return [twitter.read_compliance_result(document, named, received)]
    if named in _PLATFORMS:
        return list(_PLATFORMS[named].read(document))
    if "postedTime" in document and "actor" in document:
        return [_GNIP]
    for platform in _PLATFORMS.values():
        if platform.recognises(document):
            return list(platform.read(document))
    return [native.read(document, "strict")]
