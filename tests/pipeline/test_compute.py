"""Recommendations and display text, through `compute`."""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from stream.events.digests import item_digest, user_digest
from stream.pipeline.compute import compute
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.labels import read_handles
from stream.pipeline.messages import layouts
from stream.pipeline.messages.changes import list_digests
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig
from stream.timeline.window import Window

WINDOW = Window(100, 32, 86_400)
CONFIG = SimilarityConfig(min_active=1, top=5)


def table(rows, chunks=1):
    """Rows are (user, concept, age) or (user, concept, age, count)."""
    records = [
        {"user": user, "concept": concept, "interval": WINDOW.end - 1 - age, "count": sum(n) or 1}
        | {"second": 0}
        for user, concept, age, *n in rows
    ]
    batches = [pa.RecordBatch.from_pylist(records[n::chunks], COUNTS) for n in range(chunks)]
    return pa.Table.from_batches(batches, COUNTS)


def outputs(rows, users=(), items=(), chunks=1, config=CONFIG, **options):
    """With `users` and `items` hidden."""
    hidden = frozenset([*map(user_digest, users), *map(item_digest, items)])
    counts = table(rows, chunks)
    return compute(counts, WINDOW, config, RecommendConfig(**options), Erasures(hidden=hidden))


def values(chunks):
    return [value for _, chunk in chunks for value in chunk]


def item_messages(result):
    return layouts.item_messages(result.recommendations, WINDOW, revision=1)


def offered(result):
    messages = values(item_messages(result).render())
    return {message["user"]: message["items"] for message in map(json.loads, messages)}


def names(result, user):
    return [entry["item"] for entry in offered(result)[user]]


def list_messages(lists):
    return values(layouts.list_messages(lists, WINDOW).render())


def random_rows(seed, users=80):
    rng = random.Random(seed)
    rows = []
    for user in range(users):
        rows += [
            (f"u{user}", f"tag:{rng.randrange(12)}", rng.randrange(32)) for _ in range(user % 7)
        ]
        shares = 150 if user == 5 else rng.randrange(8)
        rows += [
            (f"u{user}", f"item:{int(rng.expovariate(0.03))}", rng.randrange(-1, 14))
            for _ in range(shares)
        ]
    return rows


@pytest.mark.parametrize(("seed", "top", "max_age"), [(1, 20, 7), (2, 3, 2), (3, 200, 12)])
def test_lists_are_full_of_fresh_unread_items_and_count_the_neighbours_who_read_them(
    seed, top, max_age
):
    rows, hidden = random_rows(seed), ["u3", "u11"]
    result = outputs(rows, users=hidden, top=top, max_age=max_age, name_sharers=True)
    nearest = outputs(rows, users=hidden, config=SimilarityConfig(min_active=1, top=50)).lists
    reads = [(user, c[5:], age) for user, c, age in rows if c.startswith("item:") and age >= 0]
    read = {(user, item) for user, item, _ in reads}
    fresh = {item for user, item, age in reads if age < max_age and user not in hidden}
    lists = offered(result)
    for message in map(json.loads, list_messages(nearest)):
        user, entries = message["user"], lists[message["user"]]
        unread = {item for item in fresh if (user, item) not in read}
        assert {entry["item"] for entry in entries} <= unread
        assert len(entries) == min(top, len(unread))
        assert entries == sorted(entries, key=lambda entry: (-entry["score"], entry["item"]))
        for entry in entries:
            sharers = [e["user"] for e in message["similar"] if (e["user"], entry["item"]) in read]
            assert (entry["neighbours"], entry["shared_by"]) == (len(sharers), sharers[:3])


def test_lists_are_the_same_with_or_without_recommendations():
    rows = random_rows(4)
    alone, lists = compute(table(rows), WINDOW, CONFIG).lists, outputs(rows).lists
    assert list_messages(lists) == list_messages(alone)
    assert lists.reasons == alone.reasons


def test_order_chunks_and_threads_change_no_bit():
    rows = random_rows(5)
    shuffled = random.Random(0).sample(rows, len(rows))
    one, other = (
        outputs(rows),
        outputs(shuffled, chunks=7, config=replace(CONFIG, threads=3)),
    )
    assert offered(one) == offered(other)
    assert (item_messages(one).digests() == item_messages(other).digests()).all()


def test_window_without_items_has_no_recommendations_and_no_stage_for_them():
    stages, rows = {}, [("ann", "tag:a", 0), ("bob", "tag:a", 0), ("bob", "item:old", 40)]
    result = compute(table(rows), WINDOW, CONFIG, RecommendConfig(), Erasures(), stages)
    assert result.recommendations is None
    assert "recommend" not in stages


def test_empty_counts_give_empty_outputs():
    result = outputs([])
    assert (len(result.lists.users), result.recommendations) == (0, None)


PAIR = [("ann", "tag:a", 0), ("bob", "tag:a", 0)]


@pytest.mark.parametrize("item", ['https://Example.org/"é"\n', ""])
def test_message_has_the_item_as_written_and_names_nobody(item):
    chunks = item_messages(outputs([*PAIR, ("bob", f"item:{item}", 0)])).render(np.array([0]))
    [([key], [value])] = chunks
    assert key == b"ann"
    assert json.loads(value) == {
        "user": "ann",
        "window_end": WINDOW.end_time,
        "final": True,
        "revision": 1,
        "items": [{"item": item, "score": 1, "neighbours": 1}],
    }


def test_item_shared_long_ago_in_the_window_is_not_offered_again():
    assert names(outputs([*PAIR, ("ann", "item:x", 30), ("bob", "item:x", 0)]), "ann") == []


def test_items_perish():
    rows = [*PAIR, ("bob", "item:fresh", 6), ("bob", "item:stale", 7)]
    assert names(outputs(rows), "ann") == ["fresh"]
    assert names(outputs(rows, max_age=8), "ann") == ["fresh", "stale"]
    assert offered(outputs(rows, max_age=1)) == {"ann": [], "bob": []}


def test_hidden_items_and_the_shares_of_hidden_users_count_nowhere():
    rows = [*PAIR, ("eve", "tag:a", 0), ("eve", "item:spam", 0), ("eve", "item:fine", 0)]
    rows += [("bob", "item:fine", 0), ("bob", "item:banned", 0)]
    result = outputs(rows, users=["eve"], items=["banned"])
    assert [(entry["item"], entry["neighbours"]) for entry in offered(result)["ann"]] == [
        ("fine", 1)
    ]
    assert names(result, "eve") == []


def test_user_without_neighbours_gets_what_is_read_now():
    rows = [("loner", "tag:z", 0), ("ann", "item:new", 0), ("ann", "item:big", 5, 9)]
    result = outputs([*PAIR, *rows, ("bob", "item:big", 6), ("cy", "item:big", 7)])
    assert names(result, "loner") == ["new", "big"]


def test_another_kind_can_be_recommended_and_hidden():
    rows = [*PAIR, ("bob", "tag:b", 0), ("bob", "tag:c", 0), ("bob", "item:x", 0)]
    assert names(outputs(rows, kind="tag", items=["tag:c"]), "ann") == ["tag:b"]


def test_prolific_neighbour_is_counted_for_an_item_that_it_read_long_ago():
    rows = [*PAIR, *(("bob", f"item:{n:04}", 1) for n in range(500)), ("bob", "item:hit", 5)]
    rows += [(f"fan{n}", "item:hit", 0) for n in range(30)]
    best = offered(outputs(rows))["ann"][0]
    assert (best["item"], best["neighbours"]) == ("hit", 1)


def test_one_digest_follows_the_items_and_the_other_all_of_the_content():
    def digests(rows, **options):
        found = item_messages(outputs(rows, **options))
        row = found.users.to_pylist().index("ann")
        return found.digests("item")[row], found.digests()[row]

    rows = [*PAIR, ("bob", "item:x", 1)]
    items, content = digests(rows)
    same_items = [
        digests([*rows, ("bob", "Title:x\nNews", 0)]),
        digests(rows, name_sharers=True),
    ]
    assert all(i == items and c != content for i, c in same_items)
    assert digests([*rows, ("ann", "item:a", 0)]) == (items, content)
    assert digests([*PAIR, ("bob", "item:y", 1)])[0] != items


def test_display_text_takes_no_part_in_lists_or_recommendations():
    rows = random_rows(6)
    text = [(f"u{n}", c, n % 20) for n in range(99) for c in ("Handle:same", "Title:gone\nSame")]
    config = SimilarityConfig(kinds=("tag", "Handle", "Title"))
    plain, shown = outputs(rows, config=config), outputs(rows + text, config=config, chunks=3)
    assert list_messages(shown.lists) == list_messages(plain.lists)
    assert offered(shown) == offered(plain)
    assert list_messages(outputs(rows + text).lists) == list_messages(outputs(rows).lists)


def test_newest_text_wins_then_the_commonest_then_the_first():
    def texts(prefix):
        return [
            ("bob", f"{prefix}old", 1, 50),
            ("bob", f"{prefix}a", 0, 2),
            ("bob", f"{prefix}c", 0, 3),
            ("bob", f"{prefix}b", 0, 1),
            ("bob", f"{prefix}b", 0, 2),
            ("bob", f"{prefix}beyond the window", -1),
        ]

    rows = [*PAIR, ("bob", "item:x", 0), *texts("Title:x\n"), *texts("Handle:")]
    result = outputs(rows, chunks=4)
    assert read_handles(table(rows, 4), WINDOW, Erasures()) == {"bob": "b"}
    assert Counter(entry["title"] for entry in offered(result)["ann"]) == {"b": 1}


def test_titles_expire_and_go_with_what_is_hidden():
    rows = [
        ("bob", "Title:old\nOld", 32),
        ("bob", "Title:banned\nNo", 0),
        ("eve", "Title:x\nAd", 0),
    ]
    rows += [
        ("bob", "Title:x\nNews", 3),
        ("bob", "Title:two\nlines\nYes", 0),
        ("bob", "Title:bad", 0),
    ]
    rows += [("bob", f"item:{item}", 0) for item in ("old", "banned", "x", "two\nlines")]
    result = outputs([*PAIR, *rows], users=["eve"], items=["banned"])
    titles = {entry["item"]: entry.get("title") for entry in offered(result)["ann"]}
    assert titles == {"x": "News", "two\nlines": "Yes", "old": None}


def reasons(result):
    messages = map(json.loads, list_messages(result.lists))
    return {
        m["user"]: [(e["user"], e["score"], e["because"]) for e in m["similar"]] for m in messages
    }


@pytest.mark.parametrize(("kind", "hidden"), [("item", "0"), ("tag", "tag:0")])
def test_hidden_item_is_no_reason_and_changes_no_score(kind, hidden):
    rows = [(user, f"{kind}:{n}", 0, 9 - n) for user in ("ann", "bob") for n in range(4)]
    rows += [("cy", f"{kind}:0", 0)]
    config = replace(CONFIG, name_items=True)
    before, after = (reasons(outputs(rows, items=h, config=config)) for h in ([], [hidden]))
    assert before["cy"][0][2] == [f"{kind}:0"]
    assert after["cy"] == [(user, score, []) for user, score, _ in before["cy"]]
    assert after["ann"][0] == ("bob", 1.0, [f"{kind}:{n}" for n in (1, 2, 3)])


@pytest.mark.parametrize("age", [0, WINDOW.length], ids=["in the window", "in the last final one"])
def test_hiding_an_item_renews_the_previews_of_those_who_mentioned_it(age):
    def preview_digests(**hidden):
        lists = outputs(rows, **hidden).lists
        return list_digests(
            lists, layouts.list_messages(lists, WINDOW), Erasures(), preview=True, name_items=False
        )

    rows = [*PAIR, ("cy", "tag:a", 0), ("ann", "tag:bad", age), ("bob", "tag:bad", age)]
    before, after = preview_digests(), preview_digests(items=["tag:bad"])
    assert {user for user in before if before[user] != after[user]} == {b"ann", b"bob"}
    assert preview_digests(items=["tag:other"]) == before
