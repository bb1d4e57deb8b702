import random

import pyarrow as pa
import pytest

from stream.events.links import canonical_item, canonical_items
from stream.settings import Settings
from tests.events.decoded import NOON, batch_of, only_event

PAGE = "https://example.org/a?page=2"
TAGGED = "https://Example.org/a?utm_source=mail&page=2&gclid=1#top"


def test_link_loses_what_advertisers_add():
    event = {"user": "ann", "time": NOON, "item": f"{PAGE}&gad_source=1&li_fat_id=2&WT.mc_id=3"}
    assert only_event(event) == only_event(event | {"item": PAGE})


def test_link_is_one_item_in_events_mappings_and_controls():
    event = {"user": "ann", "time": NOON, "item": TAGGED}
    mapped = Settings(input={name: name for name in event}).read_options
    assert only_event(event)["concepts"] == [f"item:{PAGE}"]
    assert only_event(event | {"text": "Read"})["concepts"] == [f"item:{PAGE}"]
    assert only_event(event, options=mapped)["concepts"] == [f"item:{PAGE}"]
    [control] = batch_of({"control": "hide", "time": NOON, "item": TAGGED}).controls
    assert control.item == PAGE


def test_link_is_held_to_the_limit_once_its_tracking_is_gone():
    event = {"user": "ann", "time": NOON, "item": f"{PAGE}&fbclid={'x' * 3000}"}
    assert only_event(event)["concepts"] == [f"item:{PAGE}"]


@pytest.mark.parametrize(
    "item", ["SKU#7", "/a?utm_source=x", "http:7", "app://a?utm_source=x#b", "https://", " Hi "]
)
def test_any_other_item_stays_as_written(item):
    assert only_event({"user": "ann", "time": NOON, "item": item})["concepts"] == [f"item:{item}"]


def test_column_of_items_is_spelled_as_each_is_and_for_good():
    rng = random.Random(1)
    starts = [*["https://example.org/"] * 9, "HTTP://", " http://", "http://x.com/", "http://1", ""]
    pieces = [
        *"a/.?&#=!%@:;,()~+ \t\n\\'\"^|{é",
        *(
            "a",
            "B",
            "/",
            "..",
            "%2e",
            "xn--",
            ":443",
            "?utm_a=1",
            "&GCLID",
            "?\u017fmid=1",
            "?s=1",
            "?id=7",
            "&q=a",
        ),
    ]
    items = [
        rng.choice(starts) + "".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(20_000)
    ]
    each = list(map(canonical_item, items))
    assert canonical_items(pa.array([None, *items])).to_pylist() == [None, *each]
    assert list(map(canonical_item, each)) == each
