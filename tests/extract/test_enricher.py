from contextlib import ExitStack, closing

import pytest

from stream.events.platforms.dispatch import Instruction, Post
from stream.extract.enricher import Enricher, enrich_in_order
from stream.settings import Settings
from tests.extract.models import extractor
from tests.extract.site import STORIES, Site, article, meta, redirect
from tests.feeds import DAY, FIRST_DAY, START, batch_lists, replayed


@pytest.fixture
def site():
    with closing(Site()) as opened:
        yield opened


@pytest.fixture
def make_enricher():
    with ExitStack() as stack:

        def make(**values):
            settings = Settings(fetch_private="127.0.0.1", **values)
            return stack.enter_context(closing(Enricher(settings, extractor())))

        yield make


def enriched(enricher, *entries):
    return list(enrich_in_order(enricher, entries))


def test_an_article_is_fetched_once_for_every_spelling_of_its_link(site, make_enricher):
    enricher = make_enricher()
    posts = [Post("ann", START, link=f"{site.url}/comet{end}") for end in ("", "?utm_source=a")]
    events = enriched(enricher, *posts) + enriched(enricher, *posts)
    assert [event["concepts"].count("entity:Mara Quillon") for event in events] == [3] * 4
    assert site.requests == ["/robots.txt", "/comet"]


def test_an_article_is_fetched_again_after_its_expiry(site, make_enricher):
    enricher, post = make_enricher(fetch_expiry="0"), Post("ann", START, link=f"{site.url}/comet")
    enriched(enricher, post)
    site.pages["/comet"] = site.pages["/final"]
    assert "topic:sport" in enriched(enricher, post)[0]["concepts"]


def test_the_posts_card_serves_only_where_there_is_no_article(site, make_enricher):
    card = {"link_title": "Snow and frost forecast", "link_description": "It is coldest in Spain."}
    posts = [Post("ann", START, link=f"{site.url}/{name}", **card) for name in ("gone", "comet")]
    missing, found = enriched(make_enricher(), *posts)
    assert missing["concepts"] == ["topic:weather", "entity:Spain", "type:place"]
    assert "entity:Spain" not in found["concepts"]


def test_a_link_with_no_card_gets_its_articles_title(site, make_enricher):
    bare, carded, gone = enriched(
        make_enricher(),
        Post("ann", START, link=f"{site.url}/comet"),
        Post("bob", START, link=f"{site.url}/comet", link_title="Ice found"),
        Post("cy", START, link=f"{site.url}/gone"),
    )
    assert (bare["title"], carded["title"]) == (STORIES["comet"][0], "Ice found")
    assert "title" not in gone


def test_a_short_link_counts_for_the_story_with_its_section_and_tags(site, make_enricher):
    head = '<link rel="canonical" href="/comet">' + meta("article:section", "Science")
    site.pages["/amp"] = article(*STORIES["comet"], head=head + meta("article:tag", "Ice"))
    site.pages["/s"] = redirect("/amp")
    post = Post("ann", START, concepts=("tag:ice",), link=f"{site.url}/s")
    [event] = enriched(make_enricher(), post)
    assert event["item"] == f"{site.url}/comet"
    assert [event["concepts"].count(name) for name in ("section:science", "tag:ice")] == [1, 1]


def test_nothing_is_fetched_with_no_fetch(site, make_enricher):
    [event] = enriched(make_enricher(fetch=False), Post("ann", START, link=f"{site.url}/comet"))
    assert (event["item"], event["concepts"], site.requests) == (f"{site.url}/comet", [], [])


def test_a_name_that_the_platform_annotated_counts_once(make_enricher):
    known = ("entity:norway", "type:Place")
    [event] = enriched(make_enricher(), Post("ann", START, text="Off to Norway", concepts=known))
    assert [c for c in event["concepts"] if not c.startswith("topic:")] == list(known)


def test_a_file_keeps_its_order_and_gets_the_same_distinct_ids_each_time(site, make_enricher):
    twin = Post("bob", START, concepts=("tag:a",))
    entries = Post("ann", START, link=f"{site.url}/comet"), Instruction("forget", START, "cy")
    first, again = (enriched(make_enricher(), *entries, twin, twin) for _ in range(2))
    assert [each["user"] for each in first] == ["ann", "cy", "bob", "bob"]
    assert first == again
    assert first[2]["id"] != first[3]["id"]


def test_links_that_fill_the_queue_are_given_up_so_that_input_goes_on(site, make_enricher):
    site.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 9"
    enricher = make_enricher(fetch_timeout="2s")
    for number in range(1020):
        enricher.add(number, Post("ann", START, link=f"{site.url}/gone?{number}"))
    while enricher.full:
        enricher.take(0.5)
    assert enricher.fetches["host too slow"] > 0
    assert len(site.requests) < 10


def test_users_who_disagree_score_lower_than_users_who_agree(make_enricher):
    said = {
        "ann": "I love Corvane Air.",
        "fan": "Corvane Air is wonderful.",
        "critic": "Corvane Air is dreadful.",
    }
    posts = [Post(user, START, text=text) for user, text in said.items()]
    counted = replayed(enriched(make_enricher(), *posts), DAY)

    def scores(kinds):
        lists = batch_lists(counted, Settings(kinds=kinds), FIRST_DAY + 1)
        return {entry["user"]: entry["score"] for entry in lists["ann"]}

    assert 0 < scores(())["critic"] < scores(())["fan"] - 0.3
    assert scores("entity,type") == {"critic": 1, "fan": 1}
