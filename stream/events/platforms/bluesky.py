"""Bluesky's Jetstream, v1 and v2: commits to repositories, and changes to accounts."""

from collections.abc import Iterable
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from stream.events.platforms.fields import Shape, Time
from stream.events.platforms.post import Instruction, Outcome, Post, Skip
from stream.events.text import article, distinct

POSTS = "app.bsky.feed.post"
V2_METHOD = "network.bsky.jetstream.subscribeEvents"
_V2_READ = (f"{V2_METHOD}#commit", f"{V2_METHOD}#account")
# Inactive for a fault of its server, and not by anyone's decision.
_TROUBLES = ("desynchronized", "throttled")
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


class _Account(Shape):
    active: bool | None = None
    status: str | None = None


class _Message(Shape):
    did: str
    account: _Account | None = None


class _V1(_Message):
    time_us: int = Field(ge=0, lt=2**63)
    kind: str
    collection: str | None = Field(None, validation_alias=AliasPath("commit", "collection"))
    operation: str | None = Field(None, validation_alias=AliasPath("commit", "operation"))

    @property
    def time(self) -> float:
        return self.time_us / 1e6


class _V2(_Message):
    time: Time
    collection: str | None = None
    operation: str | None = None


class _Posted(Shape):
    commit: _Commit


def recognises(record: dict[str, Any]) -> bool:
    return ("did" in record and "time_us" in record) or _is_error(record) or bool(_v2(record))


def read(record: dict[str, Any]) -> Iterable[Outcome]:
    payload = _v2(record)
    if _is_error(record) or (payload and payload["$type"] not in _V2_READ):
        return [Skip("a notice")]
    message = _V2.model_validate(payload) if payload else _V1.model_validate(record)
    if message.account:
        return [_status(message.did, message.time, message.account)]
    if message.collection != POSTS or message.operation == "delete":
        return [Skip("not a post")]
    commit = _Commit.model_validate(payload) if payload else _Posted.model_validate(record).commit
    return [_post(message.did, message.time, commit)]


def sender_and_time(record: dict[str, Any]) -> tuple[str, int]:
    """The DID, and when Jetstream saw the event, in Unix microseconds. Raises ValidationError."""
    if payload := _v2(record):
        message = _V2.model_validate(payload)
        return message.did, round(message.time * 1e6)
    old = _V1.model_validate(record)
    return old.did, old.time_us


def is_notice(record: dict[str, Any]) -> bool:
    """About the stream itself, such as a cursor too old to resume from."""
    return _is_error(record) or (_v2(record) or {}).get("$type") == f"{V2_METHOD}#info"


def _v2(record: dict[str, Any]) -> dict[str, Any] | None:
    """The event of a v2 frame. Clients that save events may leave the frame off."""
    payload = record.get("payload", record)
    named = isinstance(payload, dict) and payload.get("$type")
    return payload if isinstance(named, str) and named.startswith(f"{V2_METHOD}#") else None


def _is_error(record: dict[str, Any]) -> bool:
    return record.get("$type") == "error" and "error" in record


def _status(did: str, time: float, account: _Account) -> Outcome:
    if account.status == "deleted":
        return Instruction("forget", time, did)
    if account.active is None or account.status in _TROUBLES:
        return Skip("a notice")
    return Instruction("resume" if account.active else "suspend", time, did)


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
    card = next((card for card in cards if article(card.uri)), _Card())
    return Post(
        did,
        # The author's device sets the time, and an edit keeps it. It cannot be in the future.
        min(record.created_at, seen_at),
        commit.rkey,
        record.text,
        distinct(concepts),
        article(card.uri),
        card.title or None,
        card.description or None,
        language=record.langs[0] if record.langs else None,
    )


def _tag(tag: str) -> str:
    return f"stock:{tag[1:]}" if tag.startswith("$") else f"tag:{tag.removeprefix('#')}"
