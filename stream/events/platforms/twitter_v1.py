"""Twitter's v1.1 format: tweets, search pages and the notices of its streams."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from stream.events.platforms.fields import Name, Shape, Time, each_of
from stream.events.platforms.post import Instruction, Outcome, Skip
from stream.events.platforms.twitter import GONE, Content, Link, TweetId, post_of, time_of
from stream.events.text import scan

_NOTICES = {
    *("delete", "scrub_geo", "limit", "status_withheld", "user_withheld", "disconnect", "warning"),
    *("friends", "friends_str", "direct_message", "drop", "undrop", "tweet_edit"),
    *("user_undelete", "user_unprotect", "user_unsuspend"),
}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CREATED_AT = re.compile(rf"\w+ ({'|'.join(_MONTHS)}) (\d\d) (\S+) (\S+) (\d{{4}})")
# The number may have been through JavaScript, which rounds it.
_ID = AliasChoices("id_str", "id")


def _as_iso(written: object) -> object:
    if isinstance(written, str) and (match := _CREATED_AT.fullmatch(written)):
        month, day, clock, zone, year = match.groups()
        return f"{year}-{_MONTHS.index(month) + 1:02}-{day}T{clock}{zone}"
    return written


class _User(Shape):
    id: Name = Field(validation_alias=_ID)
    screen_name: str | None = None
    protected: bool | None = None


class _Word(Shape):
    text: str = Field(validation_alias=AliasChoices("text", "screen_name"))


class _Url(Shape):
    url: str | None = None
    expanded_url: str | None = None
    final_url: str | None = Field(None, validation_alias=AliasPath("unwound", "url"))
    title: str | None = Field(None, validation_alias=AliasPath("unwound", "title"))
    description: str | None = Field(None, validation_alias=AliasPath("unwound", "description"))


class _Entities(Shape):
    hashtags: tuple[_Word, ...] = ()
    symbols: tuple[_Word, ...] = ()
    user_mentions: tuple[_Word, ...] = ()
    urls: tuple[_Url, ...] = ()


class _Body(Shape):
    text: str = Field(validation_alias=AliasChoices("full_text", "text"))
    entities: _Entities | None = None


class _Status(_Body):
    user: _User | None = None
    lang: str | None = None
    extended_tweet: _Body | None = None
    quoted_status: _Status | None = None

    @property
    def private(self) -> bool:
        return bool(self.user and self.user.protected)


class _Tweet(_Status):
    user: _User
    id: TweetId = Field(validation_alias=_ID)
    created_at: Annotated[Time, BeforeValidator(_as_iso)]
    first_id: TweetId | None = Field(
        None, validation_alias=AliasPath("edit_history", "initial_tweet_id")
    )
    retweeted_status: _Status | None = None


class _Gone(Shape):
    id: Name = Field(validation_alias=_ID)
    timestamp_ms: Time


def recognises(record: dict[str, Any]) -> bool:
    if "created_at" in record and ("id_str" in record or isinstance(record.get("user"), dict)):
        return True
    return isinstance(record.get("statuses"), list) or _is_notice(record)


def read(record: dict[str, Any]) -> Iterable[Outcome]:
    if isinstance(record.get("statuses"), list):
        return each_of(record["statuses"], _tweet)
    if "recipient_id" in record:
        return [Skip("a private post")]
    if not _is_notice(record):
        return [_tweet(record)]
    for name in GONE & record.keys():
        gone = _Gone.model_validate(record[name])
        return [Instruction("forget", gone.timestamp_ms, gone.id)]
    return [Skip("a notice")]


def _is_notice(record: dict[str, Any]) -> bool:
    like_or_follow = record.keys() >= {"event", "source", "target", "created_at"}
    return like_or_follow or (len(record) == 1 and next(iter(record)) in _NOTICES | GONE)


def _tweet(record: object) -> Outcome:
    tweet = _Tweet.model_validate(record)
    original = tweet.retweeted_status
    if tweet.private or (original and original.private):
        return Skip("a private post")
    content = _content(original or tweet)
    if original:
        content = content.retweeted_from(original.user.screen_name if original.user else None)
    first = tweet.first_id or tweet.id
    time = tweet.created_at if first == tweet.id else time_of(first)
    return post_of(content, tweet.user.id, tweet.user.screen_name, first, time, own=not original)


def _content(status: _Status) -> Content:
    body = status.extended_tweet or status
    if entities := body.entities:
        kinds = {
            "tag": entities.hashtags,
            "stock": entities.symbols,
            "mention": entities.user_mentions,
        }
        concepts = [f"{kind}:{word.text}" for kind, words in kinds.items() for word in words]
        links = [
            Link(url.final_url or url.expanded_url or url.url, url.title, url.description)
            for url in entities.urls
        ]
    else:
        concepts, urls = scan(body.text)
        links = [Link(url) for url in urls]
    content, quoted = Content(body.text, status.lang, concepts, links), status.quoted_status
    return content.quoting(_content(quoted)) if quoted and not quoted.private else content
