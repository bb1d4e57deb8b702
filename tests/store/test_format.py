"""A store written in format 1 must open, whole, in every later version. Never edit the fixture."""

import json
from base64 import b64decode
from pathlib import Path

import pyarrow as pa
import pytest

from stream.errors import StreamError, UnavailableError
from stream.store.format import open_store, read_stamp
from stream.store.lease import read_progress
from stream.store.state import OUTCOMES, read_state
from tests.feeds import DAY, FIRST_DAY, START, as_rows, event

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


@pytest.mark.parametrize("upgraded", [0, 1, 2])
def test_upgrade_cut_short_is_finished_and_old_rows_take_their_intervals_start(
    make_shelf, monkeypatch, upgraded
):
    shelf = make_shelf(shards=2)
    restore(store := shelf.store)
    before, run_each = read_state(store), store.run_each
    assert before.total("counted") == 5
    with monkeypatch.context() as patch:
        patch.setattr(store, "run_each", lambda script, calls: run_each(script, calls[:upgraded]))
        open_store(store)
    open_store(store)

    assert read_stamp(store)["format"] == 2
    assert [s.marks for s in read_state(store).shards] == [s.marks for s in before.shards]
    assert [one.time - START for one in read_state(store).newest] == [0, 0, 0, DAY, 2 * DAY]
    shelf.count([event("ann", day + 0.5, "tag:ai", "tag:new") for day in range(3)], 8)
    rows = as_rows(shelf.table())
    # On the three days, ann's tag:ai was sealed, frozen and live.
    for day in range(FIRST_DAY, FIRST_DAY + 3):
        assert (rows["ann", "tag:ai", day], rows["ann", "tag:new", day]) == ((2, 0), (1, 43_200))


def test_format_1s_scripts_fail_on_their_first_read_of_an_upgraded_shard(make_shelf):
    restore(store := make_shelf(shards=2).store)
    open_store(store)
    for shard in store.shards:
        with pytest.raises(UnavailableError, match="WRONGTYPE"), store.redis() as redis:
            redis.hget(store.key(shard, "state"), "oldest")


def test_store_of_another_shape_is_refused_before_it_is_upgraded(make_shelf):
    restore(store := make_shelf(shards=3).store)
    with pytest.raises(StreamError, match="--shards 2"):
        open_store(store)
    assert read_stamp(store)["format"] == 1
