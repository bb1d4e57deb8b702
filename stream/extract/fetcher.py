"""Getting pages from strangers' sites: politely, within limits, from public addresses only."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import NamedTuple

import aiohttp
from aiohttp.abc import AbstractResolver
from cachetools import LRUCache
from protego import Protego
from yarl import URL

from stream.extract.addresses import NotPublicError, guarded_sockets
from stream.settings.sections import Enriching

MAX_PAGE_BYTES = 5_000_000
MAX_REDIRECTS = 5
MAX_REQUESTS = 64

_AGENT = "signal-stream"
_AGENT_LINE = re.compile(
    r"^([ \t]*user[- ]?agent[ \t:]+)([\w-]+)[^\r\n]*", re.IGNORECASE | re.MULTILINE
)
# A Content-Security-Policy alone may pass the 8 KB that aiohttp takes by default.
_MAX_HEADER_BYTES, _MAX_HEADERS = 1 << 16, 256
_HTML = ("text/html", "application/xhtml+xml")
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_ROBOTS_BYTES = 512_000  # RFC 9309 lets a reader ignore the rest
_SITES_REMEMBERED = 2000
_MAX_TIMEOUTS = 3
_LONGEST_PAUSE = 10
_SECONDS_OF_REST = 60.0  # for a site that is failing, or asks us to slow down


class NoPageError(Exception):
    """The text is the cause, in a few words that hold nothing of the link."""


class _TimedOutError(NoPageError):
    pass


class Page(NamedTuple):
    body: bytes
    content_type: str
    url: str  # after redirects


@dataclass
class _Site:
    turns: asyncio.Semaphore
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    # By origin: robots.txt or why it could not be read, and until when that holds.
    rules: dict[URL, tuple[Protego | str, float]] = field(default_factory=dict)
    ready_at: float = 0
    timeouts: int = 0  # in a row


class Web:
    """Make, use and close it in one event loop."""

    def __init__(self, settings: Enriching, resolver: AbstractResolver | None = None) -> None:
        self._settings = settings
        self._sites: LRUCache[str, _Site] = LRUCache(_SITES_REMEMBERED)
        self._requests = asyncio.Semaphore(MAX_REQUESTS)
        sockets = guarded_sockets(settings.fetch_private)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, resolver=resolver, socket_factory=sockets),
            timeout=aiohttp.ClientTimeout(total=settings.fetch_timeout),
            headers={"User-Agent": f"{_AGENT}/{version('signal-stream')}"},
            max_field_size=_MAX_HEADER_BYTES,
            max_line_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,  # A proxy would connect for us, to addresses that we never see.
        )

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def page(self, link: str) -> AsyncIterator[Page]:
        """Raises NoPageError. Waits its turn for as long as the host keeps answering.

        The page keeps its turn until the block ends, which bounds the pages in memory.
        """
        url = _web_address(URL(), link)
        for _ in range(MAX_REDIRECTS + 1):
            async with self._turn(url) as site:
                found = await self._ask(site, url)
                if isinstance(found, Page):
                    yield found
                    return
            if _leads_back(found, url):
                raise NoPageError("login or consent wall")
            url = found
        raise NoPageError("too many redirects")

    async def _ask(self, site: _Site, url: URL) -> Page | URL:
        try:
            async with self._get(url) as response:
                found = _redirect(response) or await _html(response, site)
        except _TimedOutError:
            site.timeouts += 1
            if site.timeouts >= _MAX_TIMEOUTS:
                site.ready_at = time.monotonic() + _SECONDS_OF_REST
            raise
        site.timeouts = 0
        return found

    @asynccontextmanager
    async def _turn(self, url: URL) -> AsyncIterator[_Site]:
        """A block in which the host and its robots.txt allow one request for `url`."""
        turns = asyncio.Semaphore(self._settings.fetch_per_host)
        site = self._sites.setdefault(url.host or "", _Site(turns))
        async with site.turns:
            async with site.asking:
                rules = await self._rules(site, url.origin())
                if not rules.can_fetch(str(url), _AGENT):
                    raise NoPageError("forbidden by robots.txt")
                pause = site.ready_at - time.monotonic()
                if pause > _LONGEST_PAUSE:
                    raise NoPageError("host too busy")
                await asyncio.sleep(pause)
                delay = rules.crawl_delay(_AGENT) or 0
                site.ready_at = max(site.ready_at, time.monotonic() + delay)
            async with self._requests:
                yield site

    async def _rules(self, site: _Site, origin: URL) -> Protego:
        rules, until = site.rules.get(origin, ("", 0))
        if time.monotonic() >= until:
            try:
                rules, seconds = await self._read_robots(origin), self._settings.fetch_expiry
            except NoPageError as error:
                rules, seconds = str(error), _SECONDS_OF_REST
            site.rules[origin] = rules, time.monotonic() + seconds
        if isinstance(rules, str):
            raise NoPageError(rules)
        return rules

    async def _read_robots(self, origin: URL) -> Protego:
        """As in RFC 9309: a missing file allows everything, and a failing server nothing."""
        url = origin / "robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            async with self._requests, self._get(url) as response:
                if response.status >= 500 or response.status == 429:
                    raise NoPageError(f"status {response.status}")
                if not (onward := _redirect(response)):
                    body = await _read(response, _MAX_ROBOTS_BYTES) if response.ok else b""
                    return _parse_robots(body.decode("utf-8-sig", "replace"))
            url = onward
        raise NoPageError("too many redirects")

    @asynccontextmanager
    async def _get(self, url: URL) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.get(url, allow_redirects=False) as response:
                yield response
        except TimeoutError:
            raise _TimedOutError("timed out") from None
        except (aiohttp.ClientError, OSError) as error:
            refused = isinstance(error.__cause__, NotPublicError)
            raise NoPageError("not a public address" if refused else "connection failed") from None


def _parse_robots(text: str) -> Protego:
    """A group is ours only if it names our whole token. Protego would take "signal" for us too."""

    def by_token(line: re.Match[str]) -> str:
        return line[1] + (_AGENT if line[2].lower() == _AGENT else "another")

    return Protego.parse(_AGENT_LINE.sub(by_token, "\n".join(text.splitlines())))


def _leads_back(onward: URL, url: URL) -> bool:
    """Whether a redirect is to a page that would send the reader back, as to /login?next=/story."""
    back = url.path, str(url.with_query(None))
    return url.path not in ("/", onward.path) and any(
        value.partition("?")[0] in back for value in onward.query.values()
    )


def _web_address(base: URL, link: str) -> URL:
    with suppress(ValueError):
        url = base.join(URL(link))
        if url.scheme in ("http", "https") and url.host:
            return url.with_user(None)
    raise NoPageError("not a web address")


def _redirect(response: aiohttp.ClientResponse) -> URL | None:
    location = response.headers.get("Location") if response.status in _REDIRECTS else None
    return _web_address(response.url, location) if location else None


async def _html(response: aiohttp.ClientResponse, site: _Site) -> Page:
    if response.status in (429, 503):
        site.ready_at = time.monotonic() + _SECONDS_OF_REST
    if response.status != 200:
        raise NoPageError(f"status {response.status}")
    if response.content_type not in _HTML:
        raise NoPageError("not HTML")
    body = await _read(response, MAX_PAGE_BYTES + 1)
    if len(body) > MAX_PAGE_BYTES:
        raise NoPageError("too large")
    return Page(body, response.headers["Content-Type"], str(response.url))


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The decompressed body, or its first `limit` bytes."""
    try:
        return await response.content.readexactly(limit)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
