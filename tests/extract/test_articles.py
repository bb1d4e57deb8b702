"""Every name resolves to loopback. 127.0.0.1 stands for the web and 127.0.0.2 for an intranet."""

import gzip
import socket
import time
from contextlib import ExitStack, closing

import pytest
from aiohttp.abc import AbstractResolver

from stream.extract.articles import Articles
from stream.extract.fetcher import MAX_PAGE_BYTES, NoPageError
from stream.settings import Settings
from tests.extract.site import STORIES, Site, article, redirect
from tests.service import eventually

OPEN, CLOSED = "127.0.0.1", "127.0.0.2"


class Resolver(AbstractResolver):
    def __init__(self, names):
        self._names = names

    async def resolve(self, host, port=0, family=0):
        entry = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [entry | {"host": address} for address in self._names.get(host, [OPEN])]

    async def close(self):
        pass


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def site(stack):
    return stack.enter_context(closing(Site(OPEN)))


@pytest.fixture
def intranet(stack):
    return stack.enter_context(closing(Site(CLOSED)))


@pytest.fixture
def make_articles(stack):
    def make(names=None, **values):
        settings = Settings(**{"fetch_private": OPEN} | values)
        return stack.enter_context(closing(Articles(settings, Resolver(names or {}))))

    return make


def outcome(articles, link):
    try:
        return articles.fetch(link).result(30).text
    except NoPageError as error:
        return f"none: {error}"


def test_the_article_is_taken_without_the_menu_and_footer(site, make_articles):
    assert outcome(make_articles(), f"{site.url}/comet") == "\n".join(STORIES["comet"])
    assert site.headers[-1]["User-Agent"].startswith("signal-stream/")


@pytest.mark.parametrize("declared", ["header", "meta"])
def test_a_declared_encoding_is_used(site, make_articles, declared):
    html, headers = article("Łódź", *STORIES["comet"]), {}
    if declared == "meta":
        html = html.replace("<head>", '<head><meta charset="iso-8859-2">')
    else:
        headers["Content-Type"] = "text/html; charset=iso-8859-2"
    site.pages["/old"] = 200, headers, html.encode("iso-8859-2")
    assert outcome(make_articles(), f"{site.url}/old").startswith("Łódź\n")


@pytest.mark.parametrize("host", [OPEN, "news.test", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_by_default(site, make_articles, host):
    articles = make_articles(fetch_private=())
    assert outcome(articles, f"http://{host}:{site.port}/comet") == "none: not a public address"
    assert site.requests == []


@pytest.mark.parametrize("path", ["/away", "/robots.txt"])
@pytest.mark.parametrize("host", [CLOSED, "inside.test"])
def test_a_redirect_cannot_lead_to_a_private_address(site, intranet, make_articles, host, path):
    site.pages[path] = redirect(f"http://{host}:{intranet.port}/comet")
    articles = make_articles({"inside.test": [CLOSED]})
    assert outcome(articles, f"{site.url}/away") == "none: not a public address"
    assert intranet.requests == []


def test_a_private_address_among_a_names_addresses_is_never_tried(intranet, make_articles):
    articles = make_articles({"both.test": [CLOSED, OPEN]})
    assert outcome(articles, f"http://both.test:{intranet.port}/comet").startswith("none")
    assert intranet.requests == []


def test_a_proxy_in_the_environment_is_not_used(site, intranet, make_articles, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, site.url)
    monkeypatch.setenv("no_proxy", "")
    assert outcome(make_articles(), f"{intranet.url}/comet") == "none: not a public address"
    assert site.requests == intranet.requests == []


@pytest.mark.parametrize(
    "link", ["file:///nothing", "ftp://127.0.0.1/a", "http://", "http://[", ""]
)
def test_only_web_addresses_are_fetched(site, make_articles, link):
    site.pages["/away"] = redirect("file:///nothing")
    articles = make_articles()
    assert outcome(articles, link) == outcome(articles, f"{site.url}/away")
    assert outcome(articles, link) == "none: not a web address"


def test_a_links_credentials_are_not_sent(site, make_articles):
    assert "Quillon" in outcome(make_articles(), f"http://ann:secret@{OPEN}:{site.port}/comet")
    assert not any("Authorization" in headers for headers in site.headers)


def test_five_redirects_are_followed_and_six_are_not(site, make_articles):
    site.pages |= {f"/{n}": redirect(f"/{n - 1}" if n > 1 else "/comet") for n in range(1, 7)}
    articles = make_articles()
    assert "Quillon" in outcome(articles, f"{site.url}/5")
    assert outcome(articles, f"{site.url}/6") == "none: too many redirects"


def test_robots_txt_is_read_once_and_holds_after_a_redirect(site, make_articles):
    site.pages["/robots.txt"] = "User-agent: signal-stream\nDisallow: /fin*"
    site.pages["/away"] = redirect("/final")
    articles = make_articles()
    assert "Quillon" in outcome(articles, f"{site.url}/comet")
    assert outcome(articles, f"{site.url}/away") == "none: forbidden by robots.txt"
    assert site.requests == ["/robots.txt", "/comet", "/away"]


def test_a_site_whose_robots_txt_fails_is_left_alone(site, make_articles):
    site.pages["/robots.txt"] = 500, {}, b""
    articles = make_articles()
    assert {outcome(articles, f"{site.url}/{name}") for name in STORIES} == {"none: status 500"}
    assert site.requests == ["/robots.txt"]


@pytest.mark.parametrize(
    "plea", [{"/robots.txt": "User-agent: *\nCrawl-delay: 60"}, {"/comet": (429, {}, b"")}]
)
def test_a_site_that_asks_for_a_pause_gets_it(site, make_articles, plea):
    site.pages |= plea
    articles = make_articles()
    outcome(articles, f"{site.url}/comet")
    assert outcome(articles, f"{site.url}/final") == "none: host too busy"
    assert site.requests == ["/robots.txt", "/comet"]


def test_the_size_limit_holds_after_decompression(site, make_articles):
    html = site.pages["/comet"].encode()
    for path, size in {"/fits": MAX_PAGE_BYTES, "/swells": MAX_PAGE_BYTES + 1}.items():
        site.pages[path] = 200, {"Content-Encoding": "gzip"}, gzip.compress(html.ljust(size))
    articles = make_articles()
    assert "Quillon" in outcome(articles, f"{site.url}/fits")
    assert outcome(articles, f"{site.url}/swells") == "none: too large"


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "status 404"),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG"), "not HTML"),
        ((200, {"Content-Length": "900"}, b"<html>"), "connection failed"),
        ((200, {}, gzip.compress(article(*STORIES["comet"]).encode())), "no article"),
        ("<html><body>Please turn on JavaScript.</body></html>", "no article"),
        ("", "no article"),
    ],
)
def test_a_page_without_an_article_gives_its_cause(site, make_articles, page, cause):
    site.pages["/odd"] = page
    assert outcome(make_articles(), f"{site.url}/odd") == f"none: {cause}"


def test_a_silent_site_times_out_three_times_and_is_then_left_alone(site, make_articles):
    site.held.add("/comet")
    articles = make_articles(fetch_timeout="1s", fetch_per_host=3)
    fetches = [articles.fetch(f"{site.url}/comet") for _ in range(3)]
    assert [str(each.exception(30)) for each in fetches] == ["timed out"] * 3
    assert outcome(articles, f"{site.url}/final") == "none: host too busy"


def test_a_slow_host_gets_two_requests_and_holds_up_no_other(site, make_articles):
    site.held.add("/final")
    articles = make_articles(fetch_timeout="1m")
    slow = [articles.fetch(f"http://slow.test:{site.port}/final?{n}") for n in range(100)]
    eventually(lambda: len(site.requests) >= 3)
    assert "Quillon" in outcome(articles, f"http://quick.test:{site.port}/comet")
    time.sleep(0.1)
    assert sum(path.startswith("/final") for path in site.requests) == 2
    site.release.set()
    assert all("Ashgrove" in each.result(60).text for each in slow)


def test_headers_may_be_long_and_many(site, make_articles):
    headers = {"Content-Security-Policy": "a" * 30_000} | {f"X-{n}": "b" for n in range(200)}
    site.pages["/long"] = 200, headers, site.pages["/comet"].encode()
    assert "Quillon" in outcome(make_articles(), f"{site.url}/long")


@pytest.mark.parametrize(
    ("agent", "ours"),
    [
        *((other, False) for other in ("signal", "s", "stream", "signal-streamer", "signal-*")),
        *((own, True) for own in ("Signal-Stream", "signal-stream/1.0", "signal-stream # us")),
    ],
)
def test_a_group_in_robots_txt_is_ours_only_by_the_whole_token(site, make_articles, agent, ours):
    rules = f"User-agent: {agent}\rDisallow: /comet\r\rUser-agent: *\rDisallow: /final"
    site.pages["/robots.txt"] = rules
    articles = make_articles()
    forbidden = [name for name in STORIES if "robots" in outcome(articles, f"{site.url}/{name}")]
    assert forbidden == ["comet" if ours else "final"]


@pytest.mark.parametrize("back", ["%2Fstory", "{}/story%3Fa=1"])
def test_a_login_page_is_not_taken_for_the_story(site, make_articles, back):
    site.pages["/story"] = redirect(f"/comet?next={back.format(site.url)}")
    assert outcome(make_articles(), f"{site.url}/story") == "none: login or consent wall"
