import gzip
import json
import random
from collections import Counter
from datetime import datetime
from functools import cache

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.events.digests import user_digest
from stream.model import signals
from stream.model.similarities import SIMILARITIES
from stream.pipeline.compute import compute
from stream.pipeline.counts import COUNTS
from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.layouts import list_messages
from stream.pipeline.neighbours import SimilarityConfig
from stream.timeline.window import Window
from tests import reference
from tests.reference import table
from tests.shared import event_file, shared_file

DAY = 86_400
NEW_YEAR = 1_735_689_600 // DAY
each_similarity = pytest.mark.parametrize("similarity", SIMILARITIES)


def published(counts, window, config, hidden=()):
    erasures = Erasures(hidden=frozenset(map(user_digest, hidden)))
    lists = compute(table(counts), window, config, erasures=erasures).lists
    chunks = list_messages(lists, window).render()
    return {m["user"]: m["similar"] for _, values in chunks for m in map(json.loads, values)}


def names(similar):
    return [entry["user"] for entry in similar]


def skewed_counts(users, length, seed):
    """A few concepts that most users share, and many that few do."""
    rng = random.Random(seed)
    return Counter(
        (f"u{user}", f"tag:{int(rng.paretovariate(0.4)) % 900}", rng.randrange(length))
        for user in range(users)
        for _ in range(rng.choice([1, 2, 5, 20, 40]))
    )


@pytest.mark.parametrize(
    ("similarity", "expected"),
    [
        ("multiscale", [0.227732, 0.665343, 0.146557]),
        ("f1", [0.234680, 0.033384, 0]),
        ("f2", [0.224325, 0, 0]),
        ("tfidf", [0.227287, 0.997739, 0.238129]),
    ],
)
def test_scores_match_the_check_values(similarity, expected):
    profiles = {
        "ann": {"a": [2, 1, 0, 0], "b": [0, 0, 1, 0]},
        "bob": {"a": [1, 0, 0, 0], "c": [0, 1, 0, 3]},
        "cy": {"a": [0, 0, 0, 4], "b": [0, 0, 0, 1]},
    }
    counts = {
        (user, concept, NEW_YEAR + day): count
        for user, profile in profiles.items()
        for concept, signal in profile.items()
        for day, count in enumerate(signal)
        if count
    }
    window, config = Window(NEW_YEAR + 4, 4, DAY), SimilarityConfig(similarity, level=1)
    for lists in published(counts, window, config), reference.lists(counts, window, config):
        scores = {(user, entry["user"]): entry["score"] for user in lists for entry in lists[user]}
        pairs = [("ann", "bob"), ("ann", "cy"), ("bob", "cy")]
        assert [scores.get(pair, 0) for pair in pairs] == expected
        assert [scores.get(pair[::-1], 0) for pair in pairs] == expected


def day_of(time):
    return int(datetime.fromisoformat(time).timestamp()) // DAY


@cache
def real_counts(name, window):
    with gzip.open(event_file(name)) as lines:
        events = [(day_of(event["time"]), event) for event in map(json.loads, lines)]
    inside = [(day, event) for day, event in events if window.start <= day < window.end]
    return Counter((e["user"], concept, day) for day, e in inside for concept in e["concepts"])


@each_similarity
@pytest.mark.parametrize("name", ["ira_2016", "stocknet"])
def test_lists_match_the_reference_lists_on_real_feeds(name, similarity):
    expected = json.loads(shared_file(f"expected/{name}.json").read_text())
    window = Window(day_of(expected["window_end"]), expected["intervals"], DAY)
    config = SimilarityConfig(similarity, expected["level"], 5, expected["min_active"])
    lists = published(real_counts(name, window), window, config)
    assert len(lists) == expected["users"]
    assert expected["top5"][similarity]
    for user, similar in expected["top5"][similarity].items():
        assert names(lists[user]) == [other for other, _ in similar]
        scores = [entry["score"] for entry in lists[user]]
        assert scores == pytest.approx([score for _, score in similar], abs=1e-5)


USERS = ["a", "B", "b", "aa", "é", "\uff5e", "😀", "10", "9"]
CONCEPTS = ["tag:a", "tag:b", "tag:é", "tag:c", "bare", "items", "topic:a:b", "item:A", "item:b"]


@st.composite
def cases(draw):
    window = Window(draw(st.integers(-5, 70)), draw(st.sampled_from([1, 2, 3, 8, 13, 30, 64])), DAY)
    place = st.tuples(st.sampled_from(CONCEPTS), st.integers(window.start - 1, window.end))
    profile = st.dictionaries(place, st.sampled_from([1, 1, 2, 7, 1000]), min_size=1, max_size=12)
    # Users who draw the same profile are identical, and tie.
    profiles = st.sampled_from(draw(st.lists(profile, min_size=1, max_size=6)))
    users = draw(st.permutations(USERS))[: draw(st.integers(1, len(USERS)))]
    counts = {(user, *key): n for user in users for key, n in draw(profiles).items()}
    options = {
        "level": draw(st.integers(0, 7)),
        "top": draw(st.sampled_from([1, 2, 3, 20])),
        "min_active": draw(st.integers(1, 5)),
        "kinds": draw(st.sampled_from([(), (), (), ("tag",), ("", "topic"), ("item", "tag")])),
    }
    return counts, window, options, draw(st.sets(st.sampled_from(USERS), max_size=2))


@each_similarity
@settings(max_examples=80)
@given(case=cases())
def test_lists_follow_the_formulas(similarity, case):
    counts, window, options, hidden = case
    config = SimilarityConfig(similarity, **options)
    expected = reference.lists(counts, window, config, hidden)
    assert published(counts, window, config, hidden) == expected


@each_similarity
@pytest.mark.parametrize(("length", "level"), [(30, 3), (1024, 10)])
def test_lists_follow_the_formulas_over_many_shards(similarity, length, level, monkeypatch):
    monkeypatch.setattr(signals, "CHUNK_ROWS", 256)
    counts, window = skewed_counts(150, length, seed=length), Window(length + 1, length, DAY)
    config = SimilarityConfig(similarity, level, top=3, threads=2)
    assert published(counts, window, config) == reference.lists(counts, window, config)


@each_similarity
def test_order_chunks_shards_and_threads_change_no_bit(similarity, monkeypatch):
    counts, window = skewed_counts(1500, 30, seed=3), Window(30, 30, DAY)
    whole = compute(table(counts), window, SimilarityConfig(similarity, threads=1)).lists

    monkeypatch.setattr(signals, "CHUNK_ROWS", 2000)
    rows = [(key, 1) for key in counts.elements()] + [(("gone", "tag:old", -1), 5)]
    random.Random(1).shuffle(rows)
    chunks = [table(rows[start::7]) for start in range(7)]
    unused = table({("nobody", "tag:unused", 3): 1}).slice(0, 0)
    pieces = [unused, chunks[0].slice(50), *chunks[1:], chunks[0].slice(0, 50)]
    config = SimilarityConfig(similarity, threads=3)
    summary, mixed, _ = compute(pa.concat_tables(pieces), window, config)

    assert (mixed.users, mixed.reasons) == (whole.users, whole.reasons)
    assert (summary.concepts, summary.components) == (len({c for _, c, _ in counts}), len(counts))
    for field in "neighbours", "scores", "because":
        assert getattr(mixed, field).tobytes() == getattr(whole, field).tobytes()


@pytest.mark.parametrize(("days", "listed"), [(7, ["visitor"]), (8, [])])
def test_one_off_visitors_are_listed_only_while_the_feed_is_young(days, listed):
    counts = {("regular", "a", day): 1 for day in range(days)} | {("visitor", "a", 0): 1}
    lists = published(counts, Window(64, 64, DAY), SimilarityConfig())
    assert names(lists["regular"]) == listed
    assert names(lists["visitor"]) == ["regular"]


def test_hidden_user_has_a_list_is_in_none_and_changes_no_score():
    counts, window = skewed_counts(30, 4, seed=5), Window(4, 4, DAY)
    shown = published(counts, window, SimilarityConfig(top=30))
    assert shown["u7"]
    assert published(counts, window, SimilarityConfig(top=30), hidden={"u7"}) == {
        user: [entry for entry in similar if entry["user"] != "u7"]
        for user, similar in shown.items()
    }


def test_items_take_part_only_where_their_user_has_nothing_else():
    clicks = {("ann", "item:X", 1): 1, ("bob", "item:X", 1): 1, ("cy", "tag:old", -1): 1}
    window = Window(4, 4, DAY)
    assert published(clicks, window, SimilarityConfig())["ann"] == [
        {"user": "bob", "score": 1.0, "because": []}
    ]
    tagged = published(clicks | {("bob", "tag:new", 1): 1}, window, SimilarityConfig())
    assert tagged == {"ann": [], "bob": []}


@pytest.mark.parametrize("counts", [COUNTS.empty_table(), table({("ann", "a", 4): 1})])
def test_empty_window_gives_no_lists_and_skips_the_search(counts):
    stages = {}
    summary, lists, _ = compute(counts, Window(4, 4, DAY), SimilarityConfig(), stages=stages)
    assert (len(lists.users), lists.neighbours.shape, summary.components) == (0, (0, 20), 0)
    assert list(stages) == ["load", "profiles"]
