"""The pages of users and stories, and the search, in Chromium."""

import re
import uuid
from contextlib import closing

import pytest
from playwright.sync_api import expect

from stream.broker.catalogue.writer import send_entries
from stream.events.catalogue.entries import entry_of
from tests.feeds import at, event
from tests.service import Service
from tests.web.serving import Listening, card

LONG = "tag:" + "long" * 40
MANY = [f"tag:c{number:03}" for number in range(250)]
CATALOGUE = [
    {"item": item, "title": title, "published": at(published), "concepts": [f"section:{section}"]}
    for item, title, published, section in (
        ("final", "Cup final", 64, "sport"),
        ("flood", "River floods", 64.25, "weather"),
        ("transfer", "A transfer", 63.5, "sport"),
    )
]


def _feed():
    """Day 64 is open, so day 0 is in the final lists' window and not in the open one."""
    crowd = [event(f"reader{n:03}", day, "tag:crowd") for n in range(110) for day in (63.5, 64.5)]
    steady = [event("steady", day + 0.5, "tag:steady") for day in range(9)]
    early = [event(user, 0.5, "tag:early") for user in ("gone", "stays", "also")]
    early += [event(user, 40.5, f"tag:{user}") for user in ("stays", "also")]
    wide = [event(user, 9.5, *MANY, weight=9) for user in ("wide", "twin")]
    wide += [event("wide", 50.5, "tag:past", weight=7), event("twin", 30.5, MANY[0], weight=40)]
    wide += [event("wide", 63.5, LONG, weight=6)]
    names = [event(user, 60.5, "tag:once") for user in ("Ann", "ann", "astro-otter")]
    leaver = [event("leaver", day, "tag:crowd", handle="Lea") for day in (62.5, 63.5)]
    # The final was read hours ago, and the flood is being read now.
    reads = [event(f"reader{n:03}", 64.4, "tag:crowd", item="final") for n in range(60)]
    reads += [event(f"reader{n:03}", 64.5, "tag:crowd", item="flood") for n in range(40, 70)]
    return [*steady, *early, *wide, *names, *leaver, *crowd, *reads]


@pytest.fixture(scope="module")
def serve(servers, tmp_path_factory):
    places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
    with closing(Service(name=f"t{uuid.uuid4().hex[:8]}", **places)) as service:
        service.send(_feed())
        send_entries(service.settings, map(entry_of, CATALOGUE))
        listening = Listening(service.start(), tmp_path_factory.mktemp("serve") / "log", "serve")
        service.settle()
        listening.catch_up()
        yield listening


def test_reason_for_a_list_is_there_to_see_after_its_interval_left_the_open_window(page, serve):
    page.goto(f"{serve.url}/#/user?id=stays")
    card(page, "Similar users").get_by_role("link", name="also").click()
    expect(card(page, "tag:early")).to_contain_text("1 and 1 mentions")
    page.get_by_role("link", name="Users").click()
    page.get_by_role("link", name="gone").click()
    expect(card(page, "tag:early")).to_contain_text("1 mention")
    expect(card(page, "Interests over time").locator(".axis")).to_contain_text("2025-01-01")


def test_rising_concept_is_recent_and_opens_however_weak_it_is(page, serve):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{serve.url}/#/user?id=wide")
    expect(page.locator(".chip.rising")).to_have_text([LONG])
    page.locator(".chip.rising").click()
    expect(card(page, LONG)).to_contain_text("6 mentions")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.goto(f"{serve.url}/#/user?id=wide&concept=tag:never")
    expect(card(page, "tag:never")).to_contain_text("No mentions")


def test_comparison_gives_the_cosine_at_the_chosen_level(page, serve):
    page.goto(f"{serve.url}/#/compare?id=wide&with=twin")
    expect(card(page, MANY[0])).to_contain_text("9 and 49 mentions · cosine 0.22 at level 3")
    expect(page.locator("main")).to_contain_text(re.compile(r"as of [\d :-]+ UTC"))
    page.get_by_role("button", name="0", exact=True).click()
    expect(card(page, MANY[0])).to_contain_text("cosine 1.00 at level 0")


@pytest.mark.parametrize(
    ("view", "first", "second", "entry"),
    [
        ("user?id=wide", "1–18 of 252", "19–36 of 252", MANY[35]),  # noqa: RUF001
        ("compare?id=wide&with=twin", "1–12 of 250", "13–24 of 250", MANY[23]),  # noqa: RUF001
        ("users", "1–96", "97–", "reader109"),  # noqa: RUF001
    ],
)
def test_long_list_says_where_it_stops_and_goes_on(page, serve, view, first, second, entry):
    page.goto(f"{serve.url}/#/{view}")
    expect(page.locator(".pager")).to_contain_text(first)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text(second)
    expect(page.locator("main")).to_contain_text(entry)


def test_search_opens_the_user_who_was_meant(page, serve):
    page.goto(serve.url)
    meant = {"ann": "ann", "Ann": "Ann", "OTTER": "astro-otter", "@ann ": "ann", "@lea": "Lea"}
    for typed, name in meant.items():
        page.get_by_label("Find a user").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(name)
    page.get_by_label("Find a user").fill("der0")
    page.get_by_role("option", name="All matches").click()
    expect(card(page, "Matching der0").get_by_role("link")).to_have_count(96)


def test_user_left_out_by_min_active_is_told_so(page, serve):
    page.goto(f"{serve.url}/#/user?id=ann")
    expect(card(page, "Similar users")).to_contain_text("fewer than 2 intervals (--min-active)")
    expect(card(page, "Similar users")).to_contain_text("This user is in nobody's list")


def test_outage_is_not_taken_for_an_empty_answer_and_does_not_stay(page, serve):
    asked = re.compile(r"/similar|/api/users\?")
    page.route(asked, lambda it: it.fulfill(status=503, json={"detail": "Redis is away."}))
    page.goto(f"{serve.url}/#/user?id=stays")
    expect(card(page, "Similar users")).to_contain_text("Not availableRedis is away.")
    page.get_by_label("Find a user").fill("ann")
    expect(page.get_by_role("listbox")).to_contain_text("Not available. Redis is away.")
    page.unroute(asked)
    expect(card(page, "Similar users")).to_contain_text("tag:early")


def test_open_page_drops_a_user_who_is_forgotten(page, serve):
    page.goto(f"{serve.url}/#/user?id=leaver")
    expect(page.locator("h1")).to_have_text("Lea")
    serve.service.send([{"control": "forget", "user": "leaver", "time": at(65)}])
    expect(page.get_by_text("Not in the window")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(re.compile("Lea|tag:crowd|reader0"))
    expect(page).to_have_title("leaver · signal-stream")


def test_user_gets_live_recommendations_with_titles_ages_and_a_section_filter(page, serve):
    page.goto(f"{serve.url}/#/user?id=reader000")
    picks = card(page, "Recommended now")
    expect(picks.locator("li").first).to_contain_text("River floods6h old")
    picks.get_by_label("Section").select_option("section:sport")
    expect(picks.locator("li")).to_have_text([re.compile("A transfer1d old")])
    assert page.url.endswith("with=section%3Asport")

    page.goto(f"{serve.url}/#/user?id=nobody")
    titles = card(page, "What a new reader gets").get_by_role("link")
    expect(titles.first).to_have_text("River floods")


def test_stories_show_what_is_read_and_rising_with_a_signal_and_whether_it_is_hidden(page, serve):
    page.goto(f"{serve.url}/#/stories")
    expect(page.locator("main")).to_contain_text("3 items in the catalogue")
    read = card(page, "Being read now").get_by_role("link")
    expect(read).to_have_text(["River floods", "Cup final"])
    expect(card(page, "Rising").get_by_role("link")).to_have_text(["River floods"])
    expect(card(page, "River floods")).to_contain_text("30 new readers, in steps of 5m")
    card(page, "Related stories").get_by_role("link", name="Cup final").click()
    page.get_by_role("button", name="3d").click()
    expect(card(page, "Cup final")).to_contain_text("60 new readers, in steps of 1h")
    expect(card(page, "Cup final")).to_contain_text("Not hidden")

    serve.service.send([{"control": "hide", "item": "final", "time": at(65)}])
    expect(card(page, "final")).to_contain_text("Hidden")
    expect(page.locator("main")).not_to_contain_text("Cup final")
    page.get_by_label("Look up").fill("no such link")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No such story")).to_be_visible()
