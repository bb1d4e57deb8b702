import random

from stream.broker.catalogue.latest import Change, Latest
from stream.events.catalogue.entries import Entry


def record(item, title, key=None, partition=0, written=0):
    """With no title, a null value."""
    entry = Entry(item, title, concepts=("tag:a",)) if title else Entry(item, withdrawn=True)
    return Change(entry, (key or item).encode(), partition, written, null=not title)


def titles(*batches):
    latest = Latest(extracted=False)
    for batch in batches:
        latest.apply(batch)
    found = {row["item"]: row["title"] for row in latest.table.to_pylist()}
    assert len(found) == len(latest.table)
    return found


def test_any_batching_and_compaction_leave_the_last_record_of_each_item():
    rng = random.Random(1)
    records = [record(str(rng.randrange(30)), rng.choice([None, "a", "b"])) for _ in range(200)]
    expected = {one.entry.item: one.entry.title for one in records}
    compacted = list({one.key: one for one in records}.values())
    in_sevens = [records[start : start + 7] for start in range(0, 200, 7)]
    assert titles(records) == titles(*in_sevens) == titles(compacted) == expected


def test_time_decides_between_partitions_and_order_within_one():
    old, new = record("a", "old", written=1), record("a", "new", partition=1, written=2)
    assert titles([old], [new]) == titles([new], [old]) == {"a": "new"}
    assert titles([new, record("a", "last", partition=1, written=0)]) == {"a": "last"}


def test_on_a_topic_keyed_by_ids_a_null_withdraws_the_item_that_its_key_last_had():
    moved = [record("/draft", "A", key="17"), record("/story", "A", key="17")]
    assert titles(moved) == {"/story": "A"}
    assert titles(moved, [record("17", None)]) == {"/story": None}


def test_a_record_that_says_nothing_new_is_no_change_and_old_ones_expire():
    latest = Latest(extracted=True)
    assert latest.apply([record("a", "A", written=1), record("b", "B", written=1)])
    assert not latest.apply([record("a", "A", written=5)])
    assert latest.expire(written_before=3)
    assert not latest.expire(written_before=3)
    assert latest.table["item"].to_pylist() == ["a"]
