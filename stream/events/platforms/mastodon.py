"""Mastodon's statuses, bare or in the envelope of its WebSocket stream."""

from collections.abc import Iterable
from typing import Any

from pydantic import AliasPath, Field, Json
from selectolax.lexbor import LexborHTMLParser

from stream.events.platforms.fields import Shape, Time
from stream.events.platforms.post import Outcome, Post, Skip
from stream.events.text import article, distinct, scan

_OPEN = ("public", "unlisted")
# HTML can be made to parse in quadratic time. Servers allow a few thousand characters at most.
_MAX_CONTENT = 50_000


class _Account(Shape):
    url: str
    acct: str
    discoverable: bool | None = None
    # Not `indexable`, which is false until a user opts in to the search of posts.
    noindex: bool | None = None
    suspended: bool | None = None

    @property
    def handle(self) -> str:
        """With the server's name, which a server leaves out for its own accounts."""
        host = self.url.partition("//")[2].partition("/")[0]
        return self.acct if "@" in self.acct else f"{self.acct}@{host}"


class _Tag(Shape):
    name: str


class _Card(Shape):
    url: str | None = None
    title: str | None = None
    description: str | None = None


class _Status(Shape):
    uri: str  # unlike the id, the same on every server
    created_at: Time
    account: _Account
    visibility: str
    content: str = ""
    spoiler_text: str = ""
    language: str | None = None
    tags: tuple[_Tag, ...] = ()
    mentions: tuple[_Account, ...] = ()
    card: _Card | None = None
    reblog: _Status | None = None
    quoted: _Status | None = Field(None, validation_alias=AliasPath("quote", "quoted_status"))


class _Envelope(Shape):
    payload: Json[_Status]


def recognises(record: dict[str, Any]) -> bool:
    fields = record.keys()
    if fields >= {"account", "visibility"} or fields >= {"stream", "event"}:
        return True
    return _is_notification(record) or _is_conversation(record)


def read(record: dict[str, Any]) -> Iterable[Outcome]:
    if _is_notification(record):
        return [Skip("not a post")]
    if _is_conversation(record):
        return [Skip("a private post")]
    if "event" not in record:
        return [_post(_Status.model_validate(record))]
    if record["event"] in ("update", "status.update"):
        return [_post(_Envelope.model_validate(record).payload)]
    return [Skip("not a post")]


def _is_notification(record: dict[str, Any]) -> bool:
    account = record.get("account")
    has_account = isinstance(account, dict) and "acct" in account
    return has_account and "type" in record and "visibility" not in record


def _is_conversation(record: dict[str, Any]) -> bool:
    return record.keys() >= {"accounts", "unread", "last_status"}


def _post(status: _Status) -> Outcome:
    shown = status.reblog or status
    if status.visibility not in _OPEN or shown.visibility not in _OPEN:
        return Skip("a private post")
    if status.account.discoverable is False or status.account.noindex:
        return Skip("an account that asks not to be listed")
    if status.account.suspended:
        return Skip("a suspended account")
    text, concepts, cards = _content(shown)
    if shown.quoted and shown.quoted.visibility in _OPEN:
        _, quoted_concepts, quoted_cards = _content(shown.quoted)
        concepts, cards = concepts + quoted_concepts, cards + quoted_cards
    card = next((card for card in cards if article(card.url)), _Card())
    return Post(
        status.account.url,
        status.created_at,
        status.uri,
        text,
        distinct(concepts),
        article(card.url),
        card.title or None,
        card.description or None,
        status.account.handle,
        shown.language,
        own_text=not status.reblog,
    )


def _content(status: _Status) -> tuple[str, list[str], list[_Card]]:
    page = LexborHTMLParser(status.content[:_MAX_CONTENT])
    for permalink in page.css(".quote-inline"):
        permalink.decompose(recursive=False)
    for line in page.css("p, br, li"):
        line.insert_after("\n")
    text = f"{status.spoiler_text}\n{page.text()}".strip()
    concepts = [f"tag:{tag.name}" for tag in status.tags]
    concepts += [f"mention:{account.handle}" for account in status.mentions]
    if "$" in text:
        concepts += [concept for concept in scan(text)[0] if concept.startswith("stock:")]
    # A server makes the card a moment after it streams the status, so the anchors serve too.
    cards = [status.card] if status.card else []
    cards += [
        _Card(url=anchor.attributes.get("href"))
        for anchor in page.css("a:not(.mention, .hashtag)")
        if not anchor.text().startswith(("#", "@"))
    ]
    return text, concepts, cards
