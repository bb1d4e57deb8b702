"""The results of Twitter's batch compliance jobs. Those for users and for tweets look alike."""

from typing import Any

from stream.events.outcomes import Instruction, Outcome, Refusal, Skip
from stream.events.platforms.shapes import Name, Shape, Time
from stream.events.reader import Format


class _Result(Shape):
    id: Name
    action: str
    redacted_at: Time | None = None


def recognises(record: dict[str, Any]) -> bool:
    return record.keys() >= {"id", "action", "created_at", "reason"}


def read(record: dict[str, Any], named: Format, received: float) -> Outcome:
    if named == "twitter-tweet-compliance":
        return Skip("a deleted post")
    if named != "twitter-user-compliance":
        return Refusal(
            "the record is a compliance result, which does not say whether its id is a user's or "
            "a tweet's. Pass --format twitter-user-compliance or twitter-tweet-compliance"
        )
    result = _Result.model_validate(record)
    if result.action != "delete":
        return Skip("a notice")
    # `created_at` is when the account was made, and forgetting up to then would erase nothing.
    return Instruction("forget", result.redacted_at or received, result.id)
