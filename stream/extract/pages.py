"""What a page says: its article, and what its markup declares about the article."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import trafilatura
from pydantic_core import from_json
from w3lib.encoding import html_to_unicode

from stream.events.limits import MAX_TITLE_LENGTH
from stream.events.links import canonical
from stream.events.text import distinct
from stream.events.times import unix_time
from stream.extract.fetcher import NoPageError, Page
from stream.extract.offers import without_offers

_MAX_CHARACTERS = 100_000
# What a script-only page or a consent wall leaves is shorter, and says less than its description.
_MIN_CHARACTERS = 200
_MIN_BESIDE_OFFER = 500  # Less is a teaser, or the small print.
_MAX_TAGS = 20
_SAME_SITE = re.compile(r"^(?:www|m|mobile|amp)\.")


class Article(NamedTuple):
    text: str  # the headline and the body, or behind a paywall the headline and the description
    title: str | None
    link: str | None  # the address that the page gives as its own
    published: float | None
    declared: tuple[str, ...]  # its section and tags, as concepts


def read_article(page: Page) -> Article:
    """Raises NoPageError if the page has neither an article nor a description."""
    tree = trafilatura.load_html(html_to_unicode(page.content_type, page.body)[1])
    if tree is None:
        raise NoPageError("no article")
    markup = _Markup(tree)
    title = trafilatura.extract_metadata(tree, extensive=False).title
    title = title[:MAX_TITLE_LENGTH] if title else None
    summary = "\n".join(filter(None, (title, markup.description)))
    body = None if markup.paywalled else _body(tree, summary)
    if not body and not markup.description:
        raise NoPageError("paywall" if markup.paywalled else "no article")
    text = body or summary
    link = _own_address(page.url, markup.canonical)
    return Article(text[:_MAX_CHARACTERS], title, link, markup.published, markup.concepts)


def _body(tree: Any, summary: str) -> str | None:
    """Without menus, advertisements and comments. None if what is left is no article."""
    text = trafilatura.extract(tree, fast=True, include_comments=False, include_tables=False) or ""
    story = without_offers(text := text[:_MAX_CHARACTERS], summary)
    least = _MIN_CHARACTERS if story == text else max(_MIN_BESIDE_OFFER, len(text) // 2)
    return story if len(story) >= least else None


def _own_address(fetched: str, declared: str | None) -> str | None:
    """A page speaks for its own site only, and a story is never the site's front page."""
    with suppress(ValueError):
        if declared and (link := canonical(urljoin(fetched, declared))):
            ours, theirs = urlsplit(fetched), urlsplit(link)
            sites = {_SAME_SITE.sub("", each.hostname or "") for each in (ours, theirs)}
            if len(sites) == 1 and (theirs.path != "/" or theirs.query):
                return link
    return None


class _Markup:
    """Open Graph's tags, and else schema.org's JSON-LD."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        self._objects = list(_linked_data(tree))
        self._metas: dict[str, list[str]] = {}
        for meta in tree.iter("meta"):
            name = meta.get("property") or meta.get("name") or meta.get("itemprop") or ""
            if content := meta.get("content", "").strip():
                self._metas.setdefault(name.lower(), []).append(content)

    @property
    def canonical(self) -> str | None:
        links = self._tree.iter("link")
        own = (one for one in links if "canonical" in one.get("rel", "").lower().split())
        return next((str(one.get("href", "")).strip() for one in own), None)

    @property
    def description(self) -> str | None:
        return next(iter(self._said("og:description", "description", "twitter:description")), None)

    @property
    def paywalled(self) -> bool:
        free = {one.lower().rpartition("/")[2] for one in self._said("isAccessibleForFree")}
        return "false" in free or "locked" in self._said("article:content_tier")

    @property
    def published(self) -> float | None:
        for written in self._said("article:published_time", "datePublished"):
            with suppress(ValueError):
                # A page that could be fetched is out, whatever it says.
                if 0 < (seconds := unix_time(written, "any")) <= time.time():
                    return seconds
        return None

    @property
    def concepts(self) -> tuple[str, ...]:
        def named(kind: str, texts: list[str]) -> tuple[str, ...]:
            names = (name.strip() for text in texts for name in text.split(","))
            return distinct(f"{kind}:{name}" for name in names)[:_MAX_TAGS]

        sections = self._said("article:section", "articleSection")
        return named("section", sections) + named("tag", self._said("article:tag"))

    def _said(self, *names: str) -> list[str]:
        """The values under the first of the names that has any."""
        for name in names:
            linked = [
                str(value)
                for found in (one.get(name) for one in self._objects)
                for value in (found if isinstance(found, list) else [found])
                if isinstance(value, str | bool) and value != ""
            ]
            if values := self._metas.get(name.lower()) or linked:
                return values
        return []


def _linked_data(tree: Any) -> Iterator[dict[str, Any]]:
    """The JSON-LD objects about the page itself, not about its publisher or other stories."""
    for script in tree.iterfind(".//script[@type='application/ld+json']"):
        with suppress(ValueError):
            data = from_json(script.text or "")
            data = data.get("@graph", data) if isinstance(data, dict) else data
            for one in data if isinstance(data, list) else [data]:
                if isinstance(one, dict) and re.search(
                    "Article|Posting|WebPage", str(one.get("@type"))
                ):
                    yield one
                    # A paywall may be declared only of the part that it covers.
                    parts = one.get("hasPart")
                    for part in parts if isinstance(parts, list) else [parts]:
                        if isinstance(part, dict) and part.get("@type") == "WebPageElement":
                            yield part
