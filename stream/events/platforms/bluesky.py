"""Bluesky's Jetstream: commits to repositories, and changes to accounts."""

from collections.abc import Iterable
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from stream.events.links import canonical
from stream.events.platforms.fields import Shape, Time
from stream.events.platforms.post import Instruction, Outcome, Post, Skip
from stream.events.text import distinct

_POSTS = "app.bsky.feed.post"
_MAX_HANDLE_BYTES = 254  # with its @


class _Feature(Shape):
    tag: str | None = None
    did: str | None = None
    uri: str | None = None


class _Facet(Shape):
    start: int = Field(0, validation_alias=AliasPath("index", "byteStart"))
    end: int = Field(0, validation_alias=AliasPath("index", "byteEnd"))
    features: tuple[_Feature, ...] = ()


class _Card(Shape):
    uri: str | None = None
    title: str | None = None
    description: str | None = None


class _Record(Shape):
    text: str = ""
    created_at: Time = Field(validation_alias="createdAt")
    langs: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    facets: tuple[_Facet, ...] | None = None
    card: _Card | None = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("embed", "external"), AliasPath("embed", "media", "external")
        ),
    )


class _Commit(Shape):
    rkey: str
    record: _Record


class _Message(Shape):
    did: str
    time_us: int = Field(ge=0, lt=2**63)
    kind: str
    collection: str | None = Field(None, validation_alias=AliasPath("commit", "collection"))
    operation: str | None = Field(None, validation_alias=AliasPath("commit", "operation"))
    status: str | None = Field(None, validation_alias=AliasPath("account", "status"))


class _Posted(Shape):
    commit: _Commit


def recognises(record: dict[str, Any]) -> bool:
    return "did" in record and "time_us" in record


def read(record: dict[str, Any]) -> Iterable[Outcome]:
    message = _Message.model_validate(record)
    seen_at = message.time_us / 1e6
    if message.kind == "account" and message.status == "deleted":
        return [Instruction("forget", seen_at, message.did)]
    if message.collection != _POSTS or message.operation == "delete":
        return [Skip("not a post")]
    return [_post(message.did, seen_at, _Posted.model_validate(record).commit)]


def _post(did: str, seen_at: float, commit: _Commit) -> Post:
    record, encoded = commit.record, commit.record.text.encode()
    concepts = [_tag(tag) for tag in record.tags or ()]
    cards = [record.card] if record.card else []
    for facet in record.facets or ():
        for feature in facet.features:
            if feature.tag:
                concepts.append(_tag(feature.tag))
            elif feature.did:
                # The facet has only the DID. The handle is in the text that it marks.
                end = min(facet.end, facet.start + _MAX_HANDLE_BYTES)
                marked = encoded[max(facet.start, 0) : max(end, 0)].decode(errors="ignore")
                concepts.append(f"mention:{marked[1:] if marked[:1] == '@' else feature.did}")
            elif feature.uri:
                cards.append(_Card(uri=feature.uri))
    card = next((card for card in cards if canonical(card.uri)), _Card())
    return Post(
        did,
        # The author's device sets the time, and an edit keeps it. It cannot be in the future.
        min(record.created_at, seen_at),
        commit.rkey,
        record.text,
        distinct(concepts),
        canonical(card.uri),
        card.title or None,
        card.description or None,
        language=record.langs[0] if record.langs else None,
    )


def _tag(tag: str) -> str:
    return f"stock:{tag[1:]}" if tag.startswith("$") else f"tag:{tag.removeprefix('#')}"
