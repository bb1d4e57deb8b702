"""A store written in format 1 must open, whole, in every later version. Never edit the fixture."""

import json
from base64 import b64decode
from pathlib import Path

import pyarrow as pa

from stream.store.format import open_store
from stream.store.lease import read_progress
from stream.store.state import OUTCOMES, read_state
from tests.feeds import FIRST_DAY, event

FIXTURE = json.loads(Path(__file__).with_name("format-1.json").read_text())


def restore(store):
    with store.redis() as redis:
        for key, (command, *values) in FIXTURE.items():
            redis.execute_command(command, f"{store.settings.name}:{key}", *map(b64decode, values))


def test_format_1_opens_with_its_counts_ids_marks_erasures_and_clock(make_shelf):
    shelf = make_shelf(shards=2)
    restore(shelf.store)
    open_store(shelf.store)
    progress = read_progress(shelf.store)
    assert (progress.revision, progress.closed, progress.clock.settled) == (7, FIRST_DAY + 2, True)

    again = [
        event("ann", day, "tag:ai", id=name)
        for day, name in enumerate(["sealed", "frozen", "live"])
    ]
    below_the_marks = [event("ann", 0, "tag:ai")] * 8
    shelf.count(
        [*below_the_marks, *again, event("gone", 0, "tag:ai"), event("bob", 0, "tag:new")], 0
    )
    assert shelf.counts() == {
        ("ann", "tag:ai", FIRST_DAY): 1,
        ("ann", "tag:ai", FIRST_DAY + 1): 1,
        ("ann", "tag:ai", FIRST_DAY + 2): 1,
        ("bob", "entity:東京", FIRST_DAY): 3,
        ("bob", "item:https://example.org/A", FIRST_DAY): 3,
        ("bob", "tag:new", FIRST_DAY): 1,
    }
    state = read_state(shelf.store)
    assert [state.total(outcome) for outcome in OUTCOMES] == [6, 3, 0, 1, 0, 2, 1]
    assert shelf.erasures().hides(pa.array(["ann", "bob"])).tolist() == [False, True]
