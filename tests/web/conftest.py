import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.feeds import at, event, random_feed
from tests.service import Service
from tests.web.serving import TOKEN, Listening, installed

MARKUP = '<img src=x onerror="document.title=1">'
ODD_USERS = ["a/b/similar", "two words", "漢字 ünï", "100%?#&+", "..", 'q"\\\nline', MARKUP]
STORY = "https://example.org/story"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=30_000)


def _feed():
    """Twelve days. ann leaves tag:old for tag:new, which bob follows throughout."""
    ann = [event("ann", day + 0.5, "tag:old", weight=3) for day in range(4)]
    ann += [event("ann", day + 0.5, "tag:new", weight=4, handle="Annie") for day in (9, 10, 11)]
    bob = [event("bob", day + 0.5, "tag:new", "tag:bobs", MARKUP) for day in range(12)]
    odd = [event(user, day, "tag:new") for user in ODD_USERS for day in (9.5, 10.5)]
    shares = [event(user, 10.5, item=STORY, title=f"A story {MARKUP}") for user in ODD_USERS]
    shares += [event(user, 10.5, item="javascript:alert(1)") for user in ODD_USERS[1:]]
    hidden = [event("bot", day, "tag:spam", "tag:new", item="spam") for day in (9.5, 10.5)]
    hidden += [event(user, 10.5, item="retracted") for user in ODD_USERS]
    hidden += [
        {"control": "hide", "time": at(11)} | it for it in ({"user": "bot"}, {"item": "retracted"})
    ]
    bad = [b"{", b'{"user": ', MARKUP.encode(), b"[1]"]
    return [*random_feed(), *ann, *bob, *odd, *shares, *hidden, *bad]


@pytest.fixture(scope="package")
def site(servers, tmp_path_factory):
    """`run` with a token, after a small feed. Tests only read from it."""
    places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
    service = Service(name=f"site{uuid.uuid4().hex[:8]}", preview=True, intervals=16, **places)
    try:
        service.send(_feed())
        listening = Listening(service, tmp_path_factory.mktemp("site") / "log", "run", token=TOKEN)
        service.settle()
        service.until(lambda: listening.get("/readyz").status == 200)
        listening.catch_up()
        yield listening
        listening.process.terminate()
        listening.process.wait(10)
    finally:
        service.close()


@pytest.fixture(scope="module")
def browser():
    # The whole browser builds its own interface for each page, at seven times the cost.
    chromium = installed("chromium-headless-shell", "chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def stranger(browser):
    """A page that must raise no error, break no policy and ask no other site."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
    page.on("request", lambda it: it.url.startswith("http://127.0.0.1:") or faults.append(it.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(stranger):
    stranger.add_init_script(f"if (location.port) sessionStorage.setItem('token', '{TOKEN}')")
    return stranger
