"""Every page, and everyone in it, is invented."""

import json

import pytest

from stream.extract.fetcher import NoPageError, Page
from stream.extract.pages import read_article
from tests.extract.site import STORIES, article, meta
from tests.feeds import START

DESCRIPTION = "Hospitals in Norway say that waiting lists have doubled."
LOCKED_PART = {"@type": "WebPageElement", "isAccessibleForFree": "https://schema.org/False"}
FORM = (
    "Waiting lists double",
    "Subscribe now to get unlimited access to all of our journalism, on every device you own.",
    "Choose your plan below. We accept PayPal, Visa and Mastercard, and you can cancel anytime.",
    "Already a subscriber? Sign in to continue reading this story and thousands of others.",
)
OTHER_FORMS = [
    (
        "Waiting lists double",
        "This article is for paying subscribers. Unlock it now for $4 per month and support "
        "independent journalism in your community.",
        "Accepted payments: PayPal, Visa and Mastercard. Have an account? Sign in. By subscribing "
        "you agree to our Terms of Use.",
    ),
    (
        "Waiting lists double",
        "Hospitals in Norway have asked for more staff, as the winter comes.",
        "Keep reading with a 30-day free trial. Then £26 a month.",
        *("Credit card", "PayPal", "Visa", "Enter your details below to start."),
        "No commitment, and there is nothing to pay until the trial ends.",
    ),
]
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
        *((form, "") for form in (FORM, *OTHER_FORMS)),
        (GERMAN_FORM, linked_data({"@type": "Article", "hasPart": [LOCKED_PART]})),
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


def test_a_form_below_a_story_is_left_out():
    found = read(story=(*STORIES["comet"], *STORIES["final"][1:], *FORM[1:3]))
    assert "Quillon" in found.text
    assert "PayPal" not in found.text


@pytest.mark.parametrize(
    "story",
    [
        (
            "Shops face higher fees",
            "Visa and Mastercard will raise the fee on each card payment, and PayPal may follow.",
            "“We cannot pay this, and you will see it at the checkout,” said Mara Quillon.",
            "American Express, whose card is billed in another way, has no such plan for now.",
        ),
        (
            "How to cancel a PayPal subscription payment",
            "You can cancel a subscription in PayPal from your phone, says Mara Quillon of Lisbon.",
            "Open the list of payments, pick the subscription, and cancel it before you are asked.",
            "Your next payment is then stopped, and PayPal tells the seller of the subscription.",
        ),
    ],
)
def test_a_story_that_is_all_about_paying_is_read_whole(story):
    text = read(meta("description", story[0]), story=story).text
    assert all(line in text for line in story[1:])
