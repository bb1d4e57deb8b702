"""Every page, and everyone in it, is invented."""

import json

import pytest

from stream.extract.fetcher import NoPageError, Page
from stream.extract.pages import read_article
from tests.extract.site import STORIES, article, meta
from tests.feeds import START

DESCRIPTION = "Hospitals in Norway say that waiting lists have doubled."
FORM = (
    "Waiting lists double",
    "Subscribe now to get unlimited access to all of our journalism, on every device you own.",
    "Choose your plan below. We accept PayPal, Visa and Mastercard, and you can cancel anytime.",
    "Already a subscriber? Sign in to continue reading this story and thousands of others.",
)
GERMAN_FORM = ("Waiting lists double", *["Bezahlen Sie bequem mit PayPal oder mit Visa. " * 5] * 2)


def read(*head, story=STORIES["comet"], url="https://www.news.test/science/comet?page=1"):
    return read_article(Page(article(*story, head="".join(head)).encode(), "text/html", url))


def linked_data(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    ("href", "link"),
    [
        ("https://news.test/comet?utm_source=x#top", "https://news.test/comet"),
        (" ../comet ", "https://www.news.test/comet"),
        ("/?p=7", "https://www.news.test/?p=7"),
        *((href, None) for href in ("https://other.test/comet", "//news.test.evil.test/a", "/")),
        *((href, None) for href in ("javascript:x", "http://[", "")),
    ],
)
def test_a_page_names_its_own_address_within_its_site(href, link):
    assert read(f'<link rel="Canonical" href="{href}">').link == link


def test_the_section_the_tags_and_the_time_are_taken_from_the_markup():
    found = read(
        meta("article:section", "Science"),
        meta("article:tag", "Comets, Water"),
        meta("article:tag", "comets"),
        meta("article:tag", "x" * 300),
        meta("article:published_time", "2025-01-01T02:00:00+01:00"),
    )
    assert found.declared == ("section:science", "tag:comets", "tag:water")
    assert found.published == START + 3600


def test_linked_data_serves_where_there_are_no_tags_and_a_broken_script_costs_nothing():
    story = {"@type": ["NewsArticle"], "articleSection": ["Space"], "datePublished": "2025-01-01"}
    found = read(
        '<script type="application/ld+json">{broken</script>',
        linked_data({"@graph": [{"@type": "Organization", "datePublished": "1990-01-01"}, story]}),
    )
    assert (found.declared, found.published) == (("section:space",), START)
    assert read(meta("article:published_time", "yesterday")).published is None


@pytest.mark.parametrize(
    ("story", "mark"),
    [
        (FORM, ""),
        (GERMAN_FORM, linked_data({"@type": "NewsArticle", "isAccessibleForFree": False})),
        (GERMAN_FORM, linked_data([{"@type": "Article", "isAccessibleForFree": "False"}])),
        (GERMAN_FORM, meta("article:content_tier", "locked")),
        (("Waiting lists double", "Turn on JavaScript."), ""),
    ],
)
def test_a_page_that_withholds_its_article_gives_its_description(story, mark):
    found = read(mark, meta("og:description", DESCRIPTION), story=story)
    assert found.text == f"Waiting lists double\n{DESCRIPTION}"
    with pytest.raises(NoPageError):
        read(mark, story=story)


def test_a_story_about_payments_or_with_one_offer_is_still_read():
    story = (*STORIES["comet"], "PayPal and Visa will raise the price of a subscription.")
    found = read(meta("description", DESCRIPTION), story=(*story, "Subscribe now for more."))
    assert "Quillon" in found.text
    assert "PayPal" in found.text
