"""From posts to events. Each post waits for its own link, and for no other."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

from cachetools import LRUCache
from xxhash import xxh3_128_hexdigest

from stream.events.catalogue.entries import Entry
from stream.events.links import canonical
from stream.events.platforms.dispatch import Instruction, Post, control_of, event_of
from stream.events.text import distinct, normalise
from stream.extract.articles import Articles
from stream.extract.extractor import Extractor
from stream.extract.pages import Article
from stream.settings import Settings

_MAX_WAITING = 1000
_LINKS_REMEMBERED = 10_000
_SECONDS_BEFORE_RETRY = 60
# A step is a few seconds of work at most, so that the caller can commit and be stopped.
POSTS_A_STEP, _ARTICLES_A_STEP = 32, 2


@dataclass(eq=False)
class _Link:
    article: Future[Article] | None  # until it has been read
    address: str | None = None  # as posted, until the page gives its own
    title: str | None = None
    declared: Sequence[str] = ()
    concepts: Sequence[str] | None = None  # once read, if it had an article
    asked_at: float = field(default_factory=time.monotonic)
    expires_at: float = inf


class _Job(NamedTuple):
    ticket: Any
    post: Post
    link: _Link


_NO_LINK = _Link(None)


class Enricher[T]:
    """`add` posts, each with a ticket, and `take` them back as events once they are ready.

    `describe` is told what the pages of a step say of themselves, before their events are returned.
    """

    def __init__(
        self,
        settings: Settings,
        extractor: Extractor,
        describe: Callable[[list[Entry]], None] = lambda entries: None,
    ) -> None:
        self._settings, self._extractor, self._describe = settings, extractor, describe
        self._articles = Articles(settings)
        self._links: LRUCache[str, _Link] = LRUCache(_LINKS_REMEMBERED)
        self._jobs: list[_Job] = []
        self.fetches: Counter[str] = Counter()  # "read", or why not

    def close(self) -> None:
        self._articles.close()

    @property
    def waiting(self) -> int:
        return len(self._jobs)

    @property
    def full(self) -> bool:
        return len(self._jobs) >= _MAX_WAITING

    def add(self, ticket: T, post: Post) -> None:
        url = canonical(post.link) if self._settings.fetch else None
        link = self._links.get(url) if url else _NO_LINK
        if url and (link is None or link.expires_at <= time.monotonic()):
            link = self._links[url] = _Link(self._articles.fetch(url), url)
        self._jobs.append(_Job(ticket, post, link or _NO_LINK))

    def take(self, seconds: float = 0) -> list[tuple[T, dict[str, Any]]]:
        """One step's events. Waits up to `seconds` if no post is ready."""
        if not any(link.article is None for _, _, link in self._jobs):
            fetching = {link.article for _, _, link in self._jobs if link.article}
            if not wait(fetching, seconds, FIRST_COMPLETED).done and self.full:
                self._give_up_on_slow_links()
        self._read_articles()
        ready = [job for job in self._jobs if job.link.article is None][:POSTS_A_STEP]
        taken = set(map(id, ready))
        self._jobs = [job for job in self._jobs if id(job) not in taken]

        posts = [job.post for job in ready]
        cards = [_card(post) if link.concepts is None else "" for _, post, link in ready]
        found = zip(
            self._extractor.read_posts(posts), self._extractor.read_articles(cards), strict=True
        )
        return [
            (ticket, _event(post, link, own, link.concepts or card))
            for (ticket, post, link), (own, card) in zip(ready, found, strict=True)
        ]

    def _read_articles(self) -> None:
        read: dict[_Link, Article] = {}
        for _, _, link in self._jobs:
            if link.article and link.article.done() and len(read) < _ARTICLES_A_STEP:
                cause = "host too slow" if link.article.cancelled() else link.article.exception()
                if not cause:
                    read[link] = link.article.result()
                self.fetches[str(cause or "read")] += 1
                expiry = self._settings.fetch_expiry
                lasts = min(expiry, _SECONDS_BEFORE_RETRY) if cause else expiry
                link.article, link.expires_at = None, time.monotonic() + lasts
        found = self._extractor.read_articles([article.text for article in read.values()])
        for (link, article), concepts in zip(read.items(), found, strict=True):
            link.title, link.address = article.title, article.link or link.address
            link.declared, link.concepts = article.declared, concepts
        self._describe([_entry(link, article) for link, article in read.items()])

    def _give_up_on_slow_links(self) -> None:
        """Only when they alone hold up the input: a link that merely queues loses nothing."""
        overdue = time.monotonic() - self._settings.fetch_timeout
        for _, _, link in self._jobs:
            if link.article and link.asked_at < overdue:
                link.article.cancel()


def is_bare(fields: dict[str, Any]) -> bool:
    """Whether this is an event in which nothing was found to count."""
    return fields.get("concepts") == [] and "item" not in fields


def _event(post: Post, link: _Link, own: list[str], linked: Sequence[str]) -> dict[str, Any]:
    concepts = [*_not_yet_in(post, [*own, *link.declared]), *linked]
    title = post.link_title or link.title
    return event_of(replace(post, link=link.address or post.link, link_title=title), concepts)


def _entry(link: _Link, article: Article) -> Entry:
    concepts = distinct([*link.declared, *(link.concepts or ())])
    return Entry(link.address or "", article.title, article.published, concepts)


def _card(post: Post) -> str:
    return "\n".join(filter(None, (post.link_title, post.link_description)))


def _not_yet_in(post: Post, concepts: Sequence[str]) -> list[str]:
    """A name that the platform has annotated is the same mention, not a second one."""
    known = set(map(normalise, post.concepts))
    return [concept for concept in concepts if normalise(concept) not in known]


def enrich_in_order(
    enricher: Enricher[int], entries: Iterable[Post | Instruction]
) -> Iterator[dict[str, Any]]:
    """An event for each post, and a control record for each instruction."""
    finished: dict[int, dict[str, Any]] = {}
    given = 0

    def due() -> Iterator[dict[str, Any]]:
        nonlocal given
        while given in finished:
            yield finished.pop(given)
            given += 1

    for number, entry in enumerate(entries):
        if isinstance(entry, Post):
            enricher.add(number, identified(entry, number))
        else:
            finished[number] = control_of(entry)
        while enricher.full:
            finished.update(enricher.take(1))
        yield from due()
    while enricher.waiting:
        finished.update(enricher.take(1))
        yield from due()


def identified(post: Post, *place: object) -> Post:
    """The same post read from the same `place` gets the same id. Two equal posts get two."""
    if post.id:
        return post
    described = repr((place, post.user, post.time, post.text, post.link, post.concepts))
    return replace(post, id=xxh3_128_hexdigest(described.encode()))
