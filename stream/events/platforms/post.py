"""What a record can turn out to be, whichever format it came in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from stream.events.limits import MAX_CONCEPTS, MAX_NAME_LENGTH
from stream.events.schema import Action
from stream.events.text import fits


@dataclass(frozen=True, slots=True)
class Post:
    """Something that a user wrote or passed on. An edit has its original's id and time."""

    user: str  # the platform's stable id
    time: float  # Unix seconds
    id: str | None = None
    text: str = ""  # plain text, in full
    concepts: tuple[str, ...] = ()  # those that need no model
    link: str | None = None  # canonical; of a concept event, its item as written
    link_title: str | None = None
    link_description: str | None = None
    handle: str | None = None
    language: str | None = None  # BCP 47
    own_text: bool = True  # not so in a retweet or a boost, whose text is someone else's
    weight: float = 1


class Instruction(NamedTuple):
    """A control record, or a platform's notice that amounts to one."""

    control: Action
    time: float
    user: str | None = None
    item: str | None = None


class Skip(NamedTuple):
    """A sound record of no use here, such as a like, a keep-alive or a private post."""

    reason: str


class Refusal(NamedTuple):
    """A bad record. The reason is logged, so it quotes nothing that a user wrote."""

    reason: str
    # A date that could be read, were the order of its day and month known.
    undecided_date: str | None = None


Outcome = Post | Instruction | Skip | Refusal


def event_of(post: Post, extra: Iterable[str] = ()) -> dict[str, Any]:
    """The post as a concept event. Of the `extra` concepts, it takes what the limits allow."""
    fitting = [concept for concept in extra if len(concept) <= MAX_NAME_LENGTH and fits(concept)]
    room = max(MAX_CONCEPTS - len(post.concepts), 0)
    fields = {
        "id": post.id,
        "user": post.user,
        "time": post.time,
        "concepts": [*post.concepts, *fitting[:room]],
        "item": post.link,
        "weight": None if post.weight == 1 else post.weight,
        "title": post.link_title if post.link else None,
        "handle": post.handle,
    }
    return {name: value for name, value in fields.items() if value is not None}


def control_of(instruction: Instruction) -> dict[str, Any]:
    """The instruction as a control record."""
    return {name: value for name, value in instruction._asdict().items() if value is not None}
