import json

import numpy as np
import pyarrow as pa
import pytest

from stream.events import decode
from stream.pipeline.erasure import hidden_items
from stream.store import blocks, packing
from stream.store.connection import LEADER
from stream.store.format import open_store, read_stamp
from stream.store.markers import read_erasures
from tests.feeds import FIRST_DAY, at, event

PAGE = "https://example.org/a"
TAGGED = f"{PAGE}?utm_source=mail"


@pytest.fixture(params=["sealed", "live"])
def upgraded(request, shelf, monkeypatch):
    """Count records as format 1 did, with links as written and no seconds, and then upgrade."""

    def upgrade(records):
        open_store(store := shelf.store)
        with monkeypatch.context() as patch, store.redis() as redis:
            patch.setattr(decode, "canonical_items", lambda items: items)
            patch.setattr(packing, "respelled", lambda concepts: concepts)
            encode = blocks.encode_block
            patch.setattr(blocks, "encode_block", lambda rows: encode(rows.drop_columns("second")))
            shelf.count(records)
            if request.param == "sealed":
                shelf.table()
            redis.set(store.key(LEADER, "format"), json.dumps(read_stamp(store) | {"format": 1}))
        open_store(store)

    return upgrade


def is_hidden(shelf, item):
    return np.all(hidden_items(pa.array([item]), read_erasures(shelf.store)))


def control(action, item, day):
    return {"control": action, "item": item, "time": at(day)}


def test_old_spellings_of_a_link_are_one_item_with_the_new(shelf, upgraded):
    items = TAGGED, f"{PAGE}#top", "sku#7"
    upgraded([event("ann", 0, item=item) for item in items] + [event("bob", 0, "tag:a")])
    shelf.count([event("ann", 0.5, item=TAGGED)])
    assert shelf.counts() == {
        ("ann", f"item:{PAGE}", FIRST_DAY): 3,
        ("ann", "item:sku#7", FIRST_DAY): 1,
        ("bob", "tag:a", FIRST_DAY): 1,
    }


def test_link_hidden_under_an_old_spelling_stays_hidden_until_it_is_shown(shelf, upgraded):
    other = "https://example.org/b"
    reads = [event("ann", 0, item=item, title="A") for item in (TAGGED, f"{other}#top")]
    upgraded([*reads, control("show", PAGE, 1), control("hide", TAGGED, 2)])
    assert ("ann", f"Title:{PAGE}\nA", FIRST_DAY) in shelf.counts()
    assert (is_hidden(shelf, PAGE), is_hidden(shelf, other)) == (True, False)
    shelf.count([control("show", TAGGED, 3)])
    assert not is_hidden(shelf, PAGE)
