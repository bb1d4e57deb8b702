"""What both of Twitter's formats share: what a tweet gives, and batch compliance results."""

import re
from collections.abc import Iterable
from html import unescape
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from stream.events.options import Format
from stream.events.platforms.fields import Name, Shape, Time
from stream.events.platforms.post import Instruction, Outcome, Post, Refusal, Skip
from stream.events.text import article, distinct

# The notices after which an account's tweets are no longer public.
GONE = {"user_delete", "user_protect", "user_suspend"}

_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
# A tweet's links to its own photos, to its longer self and to the tweet it quotes are no articles.
_NO_ARTICLE = re.compile(
    r"https?://(?:t\.co/|(?:\w+\.)?(?:twitter|x)\.com/(?:\w+|i/web)/status(?:es)?/)"
)
# Twitter's codes for a tweet with no language: only media, only hashtags and the like.
_NO_LANGUAGE = {"und", "zxx", "qam", "qct", "qht", "qme", "qst"}


def _snowflake(identifier: str) -> str:
    if not re.fullmatch(r"[0-9]{1,20}", identifier):
        raise ValueError("should be the digits of a tweet's id")
    return identifier


TweetId = Annotated[Name, AfterValidator(_snowflake)]


class Link(NamedTuple):
    url: str | None
    title: str | None = None
    description: str | None = None


class Content(NamedTuple):
    text: str
    language: str | None
    concepts: list[str]
    links: list[Link]

    def quoting(self, quoted: Content) -> Content:
        """A quote is about what it quotes, too. The words and the opinion stay the user's."""
        return self._replace(
            concepts=self.concepts + quoted.concepts, links=self.links + quoted.links
        )

    def retweeted_from(self, handle: str | None) -> Content:
        return self._replace(concepts=[f"mention:{handle or ''}", *self.concepts])


def time_of(tweet_id: str) -> float:
    """The second in which a tweet was made, which its id holds since November 2010."""
    return float(((int(tweet_id) >> 22) + _SNOWFLAKE_EPOCH_MS) // 1000)


def post_of(
    content: Content, user: str, handle: str | None, tweet_id: str, time: float, *, own: bool
) -> Post:
    link = _first_article(content.links)
    return Post(
        user,
        time,
        tweet_id,
        unescape(content.text),
        distinct(content.concepts),
        link.url,
        link.title,
        link.description,
        handle,
        None if content.language in _NO_LANGUAGE else content.language,
        own,
    )


def _first_article(links: Iterable[Link]) -> Link:
    for link in links:
        if (url := article(link.url)) and not _NO_ARTICLE.match(url):
            return link._replace(url=url)
    return Link(None)


class _Result(Shape):
    id: Name
    action: str
    redacted_at: Time | None = None


def is_compliance_result(record: dict[str, Any]) -> bool:
    return record.keys() >= {"id", "action", "created_at", "reason"}


def read_compliance_result(record: dict[str, Any], named: Format, received: float) -> Outcome:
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
