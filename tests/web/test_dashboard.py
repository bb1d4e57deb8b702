"""The dashboard in headless Chromium."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.web.conftest import MARKUP, STORY
from tests.web.serving import TOKEN, Listening, card


def test_overview_opens_after_the_token_and_shows_the_service(stranger, site):
    stranger.goto(site.url)
    for token, answer in (("wrong", "That token was refused"), (TOKEN, "Healthy")):
        stranger.get_by_label("Token").fill(token)
        stranger.keyboard.press("Enter")
        expect(stranger.get_by_text(answer, exact=True)).to_be_visible()
    expect(card(stranger, "Dead letters")).to_contain_text("invalid JSON3")
    expect(card(stranger, "Refresh time")).to_contain_text("search")
    expect(card(stranger, "Trending concepts")).to_contain_text("tag:")
    expect(card(stranger, "Next close")).to_contain_text("2025-01-13 00:00:00 UTC")


def test_dead_letters_are_read_again_after_a_failure(page, site):
    page.clock.install()
    page.route("**/api/dead-letters*", lambda it: it.fulfill(status=503, json={}), times=1)
    page.goto(site.url)
    expect(card(page, "Dead letters")).to_contain_text("Not available")
    page.clock.fast_forward(16_000)
    expect(card(page, "Dead letters")).to_contain_text("invalid JSON3")


def test_keyboard_leads_from_search_to_a_signal_that_the_url_keeps(page, site):
    page.goto(site.url)
    page.keyboard.press("/")
    page.keyboard.type("anni")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Annie")
    page.locator(".heat button").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.url.endswith("#/user?id=ann&concept=tag%3Aold&level=0")
    page.reload()
    # Twelve mentions over sixteen intervals, on an axis up to four.
    line = card(page, "tag:old").locator("path.line")
    expect(line).to_have_attribute("d", "M0 81.25h1" + "V81.25h1" * 15)


def test_neighbour_opens_both_users_signals_overlaid(page, site):
    page.goto(f"{site.url}/#/user?id=ann")
    card(page, "Similar users").get_by_role("link", name="..", exact=True).click()
    expect(page.locator("h1")).to_have_text("Annie and ..")
    expect(card(page, "tag:new").locator("path.line")).to_have_count(2)
    page.go_back()
    expect(page.locator("h1")).to_have_text("Annie")


def test_users_text_stays_text_and_only_web_addresses_are_links(page, site):
    for view in ("", "stories", "users", "dead-letters", f"user?id={quote(MARKUP)}", "user?id=bob"):
        page.goto("about:blank")
        page.goto(f"{site.url}/#/{view}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
    picks = card(page, "Recommended now")
    expect(picks).to_contain_text("javascript:alert(1)")
    expect(picks.locator("a:not([href^='#/'])")).to_have_attribute("href", STORY)


def test_views_fit_a_phone_and_follow_the_theme(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for view in ("", "stories", "user?id=bob", "compare?id=ann&with=bob", "dead-letters"):
        page.goto("about:blank")
        page.goto(f"{site.url}/#/{view}")
        expect(page.locator("h1")).to_be_visible()
        expect(page.locator(".skeleton")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    page.get_by_role("button", name="Switch between").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 250)")


def test_empty_service_unknown_user_and_lost_connection_are_explained(page, service, tmp_path):
    service.send([])
    serve = Listening(service, tmp_path / "log", "serve")
    page.goto(f"{serve.url}/#/user?id=nobody")
    expect(page.get_by_text("Not in the window")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".health")).to_contain_text("Not healthyNo copy of refresh is leading")
    expect(card(page, "Records")).to_contain_text("No events yet")
    serve.process.kill()
    expect(page.locator("h1")).to_have_text("Disconnected")
    expect(page.locator(".tile")).to_have_count(0)
    page.get_by_role("link", name="Users").click()
    expect(page.get_by_role("alert")).to_contain_text("Disconnected")
