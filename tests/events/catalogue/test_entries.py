import json
import re

import pytest

from stream.events.catalogue.entries import Entry, decode_entry, item_of_key
from stream.events.catalogue.mapping import CatalogueMapping
from stream.events.options import ReadOptions
from tests.feeds import START

CMS = CatalogueMapping(
    item=["canonical", "url"],
    title="headline",
    published="dates.first",
    concepts={"section": "section.name", "tag": "keywords"},
    labels={"paywall": "premium"},
    separator=",",
    withdrawn="status == 'retracted'",
    skip="status == 'draft'",
)


def decoded(record, mapping=None):
    data = record if isinstance(record, bytes) else json.dumps(record).encode()
    return decode_entry(data, mapping, ReadOptions())


def test_a_record_is_normalised_as_an_event_is_and_can_be_written_again():
    entry = decoded(
        {
            "item": "https://Example.org/story?utm_source=mail#top",
            "title": " A\n story ",
            "published": "2025-01-01T10:00:00.5+01:00",
            "concepts": ["Section:Science", " section:science", "", "tag:Straße"],
            "concept": "entity:NASA",
            "labels": ["Paywall:Yes"],
            "other": {"ignored": 1},
        }
    )
    concepts = ("section:science", "tag:strasse", "entity:nasa")
    link = "https://example.org/story"
    assert entry == Entry(link, "A story", START + 9 * 3600 + 0.5, concepts, ("paywall:yes",))
    assert decoded(entry.as_record()) == entry


@pytest.mark.parametrize("item", [7, 7.0, "7"])
def test_only_the_item_is_required(item):
    assert decoded({"item": item, "title": None, "concepts": None}) == Entry("7")


def test_a_withdrawn_item_keeps_nothing_else():
    entry = decoded({"item": "a", "title": "Libel", "withdrawn": True})
    assert entry == decoded(entry.as_record()) == Entry("a", withdrawn=True)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b"", "invalid JSON"),
        (b"[1]", "should be a JSON object"),
        (b"\0\0\0\0\1x", "Pass --schema-registry"),
        ({"title": "x" * 2**20}, "the record is over"),
        ({"title": "A"}, "item: missing"),
        *(({"item": item}, "item: should be text or an integer") for item in (1.5, True, ["a"])),
        ({"item": "x" * 2049}, "item: over 2,048 characters"),
        ({"item": "a", "title": {}}, "title: should be text"),
        *(({"item": "a", "published": time}, "published: ") for time in ("soon", 5, -1e18, [])),
        ({"item": "a", "published": "03/04/2025"}, "published: the order of day and month"),
        ({"item": "a", "concepts": "tag:a"}, "concepts: should be a list of texts"),
        ({"item": "a", "labels": [1]}, "labels: should be a list of texts"),
        ({"item": "a", "concepts": ["a"] * 1001}, "concepts: over 1,000 of them"),
        ({"item": "a", "concepts": ["\ufdfa" * 20]}, "concepts: one is over 256 characters"),
        ({"item": "a", "withdrawn": "perhaps"}, "withdrawn: should be true or false"),
    ],
)
def test_a_bad_record_gets_its_reason(record, reason):
    with pytest.raises(ValueError, match=re.escape(reason)):
        decoded(record)


def test_a_mapping_reads_a_publishers_own_record():
    story = {
        "url": "https://example.org/a?gclid=1",
        "headline": "A story",
        "dates": {"first": START * 1000},
        "section": {"name": "Science"},
        "keywords": "Comets, Ice",
        "premium": False,
        "status": "live",
    }
    link, concepts = "https://example.org/a", ("section:science", "tag:comets", "tag:ice")
    assert decoded(story, CMS) == Entry(link, "A story", START, concepts, ("paywall:false",))
    assert decoded(story | {"status": "retracted"}, CMS) == Entry(link, withdrawn=True)
    assert decoded(story | {"status": "draft"}, CMS) is None
    assert decoded({"item": "b", "title": "Ours"}, CMS) == Entry("b", "Ours")
    with pytest.raises(ValueError, match=r"canonical or url: missing, and \[catalogue\] needs"):
        decoded({"headline": "A story"}, CMS)


@pytest.mark.parametrize(
    "key", [b"7", b'"7"', b'{"id": 7}', b'{"schema": {}, "payload": {"id": 7}}']
)
def test_a_key_names_its_item_as_producers_write_it(key):
    assert item_of_key(key, ReadOptions()) == "7"


@pytest.mark.parametrize("key", [None, b"", b"\xff"])
def test_a_null_value_needs_a_key(key):
    with pytest.raises(ValueError, match="needs its item as the key"):
        item_of_key(key, ReadOptions())
