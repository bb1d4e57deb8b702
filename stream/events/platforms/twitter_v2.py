"""Twitter's v2 format: stream lines, response pages, twarc's flat tweets and compliance events."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from stream.events.limits import MAX_CONCEPTS
from stream.events.platforms.fields import Name, Shape, Time, each_of
from stream.events.platforms.post import Instruction, Outcome, Refusal, Skip
from stream.events.platforms.twitter import GONE, Content, Link, TweetId, post_of, time_of
from stream.events.text import scan

_MAX_PAGE = 1000  # twice the API's largest
_MAX_TEXT = 25_000  # the longest post that can be written
_MAX_LINKS = 20
_EMPTY_PAGE = {"data", "includes", "meta", "errors", "__twarc"}
_NO_AUTHOR = Refusal("author_id: missing. Ask the API for it with expansions=author_id")


# X's own SDK writes null for every field that a response lacks.
type _Many[T] = Annotated[tuple[T, ...], BeforeValidator(lambda many: () if many is None else many)]


def _renamed(name: str, default: object = ()) -> Any:
    """A field that X spells with "tweet" or, as it does now, with "post"."""
    return Field(default, validation_alias=AliasChoices(name, name.replace("tweet", "post")))


class _User(Shape):
    id: Name | None = None
    username: str | None = None
    protected: bool | None = None


class _Word(Shape):
    text: str | None = Field("", validation_alias=AliasChoices("tag", "username"))


class _Url(Shape):
    url: str | None = None
    expanded_url: str | None = None
    unwound_url: str | None = None
    title: str | None = None
    description: str | None = None


class _Annotation(Shape):
    entity: str | None = Field(
        "", validation_alias=AliasChoices("normalized_text", AliasPath("entity", "name"))
    )
    type: str | None = Field("", validation_alias=AliasChoices("type", AliasPath("domain", "name")))


class _Entities(Shape):
    hashtags: _Many[_Word] = ()
    cashtags: _Many[_Word] = ()
    mentions: _Many[_Word] = ()
    urls: _Many[_Url] = ()
    annotations: _Many[_Annotation] = ()


class _Body(Shape):
    text: str | None = None
    entities: _Entities | None = None


class _Tweet(_Body):
    """Also a reference to a tweet, which twarc fills in and the API leaves to `includes`."""

    id: TweetId
    type: str | None = None
    author_id: Name | None = None
    author: _User | None = None
    username: str | None = None
    created_at: Time | None = None
    lang: str | None = None
    note_tweet: _Body | None = _renamed("note_tweet", None)
    context_annotations: _Many[_Annotation] = ()
    edit_history_tweet_ids: _Many[TweetId] = _renamed("edit_history_tweet_ids")
    referenced_tweets: _Many[_Tweet] = _renamed("referenced_tweets")

    @cached_property
    def content(self) -> Content:
        """Made once and kept small, since every tweet of a page may refer to the same one."""
        body = self.note_tweet if self.note_tweet and self.note_tweet.text else self
        text, annotations = body.text or "", self.context_annotations
        if entities := body.entities:
            kinds = {
                "tag": entities.hashtags,
                "stock": entities.cashtags,
                "mention": entities.mentions,
            }
            concepts = [
                f"{kind}:{word.text or ''}" for kind, words in kinds.items() for word in words
            ]
            # Only the short form of a long post has its links' titles and final addresses.
            short = self.entities.urls if self.entities and body is not self else ()
            cards = {url.url: url for url in short if url.url}
            links = [
                Link(url.unwound_url or url.expanded_url or url.url, url.title, url.description)
                for url in (cards.get(url.url or "", url) for url in entities.urls)
            ]
        else:
            concepts, urls = scan(text)
            links = [Link(url) for url in urls]
        for part in filter(None, (self, self.note_tweet)):
            annotations += part.entities.annotations if part.entities else ()
        for annotation in annotations:
            concepts += [f"entity:{annotation.entity or ''}", f"type:{annotation.type or ''}"]
        return Content(text[:_MAX_TEXT], self.lang, concepts[:MAX_CONCEPTS], links[:_MAX_LINKS])


class _Includes(Shape):
    users: _Many[_User] = ()
    tweets: _Many[_Tweet] = _renamed("tweets")


class _Gone(Shape):
    user: Name = Field(validation_alias=AliasPath("user", "id"))
    event_at: Time


class _Page:
    """Finds what a tweet refers to."""

    def __init__(self, includes: _Includes) -> None:
        self._users = {user.id: user for user in includes.users}
        self._tweets = {tweet.id: tweet for tweet in includes.tweets}

    def author(self, tweet: _Tweet) -> _User:
        known = tweet.author or self._users.get(tweet.author_id)
        return known or _User(username=tweet.username)

    def referenced(self, tweet: _Tweet, how: str) -> _Tweet | None:
        found = next((other for other in tweet.referenced_tweets if other.type == how), None)
        return self._tweets.get(found.id, found) if found else None

    def content(self, tweet: _Tweet) -> Content:
        quoted = self.referenced(tweet, "quoted")
        if not quoted or self.author(quoted).protected:
            return tweet.content
        return tweet.content.quoting(quoted.content)


def recognises(record: dict[str, Any]) -> bool:
    data = record.get("data")
    if data is None:
        return _is_tweet(record) or (bool(record) and record.keys() <= _EMPTY_PAGE)
    first = data[0] if isinstance(data, list) and data else data
    return _is_tweet(first) or _is_like(first) or _is_event(data)


def read(record: dict[str, Any]) -> Iterable[Outcome]:
    data: Any = record.get("data") or (record if "id" in record else [])
    if _is_event(data):
        [(name, event)] = data.items()
        if name not in GONE:
            return [Skip("a notice")]
        gone = _Gone.model_validate(event)
        return [Instruction("forget", gone.event_at, gone.user)]
    if isinstance(data, list) and len(data) > _MAX_PAGE:
        return [Refusal(f"data: should be a page of at most {_MAX_PAGE:,} tweets")]
    tweet = partial(_tweet, _Page(_Includes.model_validate(record.get("includes") or {})))
    return each_of(data, tweet) if isinstance(data, list) else [tweet(data)]


def _is_tweet(data: object) -> bool:
    return isinstance(data, dict) and "id" in data and "text" in data and "user" not in data


def _is_like(data: object) -> bool:
    return isinstance(data, dict) and "liked_tweet_id" in data


def _is_event(data: object) -> bool:
    if not isinstance(data, dict) or len(data) != 1:
        return False
    [event] = data.values()
    return isinstance(event, dict) and "event_at" in event


def _tweet(page: _Page, record: object) -> Outcome:
    if _is_like(record):
        return Skip("not a post")
    if isinstance(record, dict) and record.get("event_type") == "MessageCreate":
        return Skip("a private post")
    tweet = _Tweet.model_validate(record)
    author, original = page.author(tweet), page.referenced(tweet, "retweeted")
    if not (user := tweet.author_id or author.id):
        return _NO_AUTHOR
    if author.protected or (original and page.author(original).protected):
        return Skip("a private post")
    if original and original.text is not None:
        # A retweet's own text is cut short, and starts by mentioning the original's author.
        mentions = tweet.entities.mentions if tweet.entities else ()
        handle = page.author(original).username or (mentions[0].text if mentions else None)
        content = page.content(original).retweeted_from(handle)
    else:
        content = page.content(tweet)
    first = next(iter(tweet.edit_history_tweet_ids), tweet.id)
    time = tweet.created_at if first == tweet.id and tweet.created_at else time_of(first)
    return post_of(content, user, author.username, first, time, own=not original)
