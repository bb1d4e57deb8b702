"""Which counts are compared: items where they are alone, and their concepts from the catalogue."""

import random
from collections import Counter

import pyarrow as pa
import pytest

from stream.pipeline.catalogue import CATALOGUE
from stream.pipeline.compared import compared_rows
from stream.pipeline.compute import compute
from stream.pipeline.neighbours import SimilarityConfig
from stream.timeline.window import Window
from tests.feeds import DAY
from tests.reference import kind, table, usual

WINDOW = Window(20_010, 10, DAY)


def catalogue_of(about):
    rows = [{"item": item, "concepts": listed, "labels": ["x:y"]} for item, listed in about.items()]
    return pa.Table.from_pylist([row | {"withdrawn": False} for row in rows], CATALOGUE)


def totals(counts):
    found = Counter()
    for row in counts.to_pylist():
        found[row["user"], row["concept"], row["interval"]] += row["count"]
    return found


def literally(counts, kinds, about):
    counts = {key: count for key, count in counts.items() if count}
    busy = {(user, t) for user, concept, t in counts if usual(concept)}
    found = Counter()
    for (user, concept, t), count in counts.items():
        lone = (user, t) not in busy
        for name in [concept, *(about.get(concept.removeprefix("item:"), []) if lone else [])]:
            if kind(name) in kinds if kinds else usual(name) or (kind(name) == "item" and lone):
                found[user, name, t] += count
    return found


def mixed_feed(seed):
    rng = random.Random(seed)
    names = [*(f"item:{n}" for n in range(30)), "tag:a", "tag:b", "section:1", "bare", "type:x"]
    counts = {
        (f"u{rng.randrange(25)}", rng.choice(names), 20_000 + rng.randrange(10)): rng.randrange(4)
        for _ in range(500)
    }
    concepts = ["tag:a", "type:z", "bare", *(f"section:{n}" for n in range(4))]
    return counts, {str(n): rng.sample(concepts, rng.randrange(4)) for n in range(0, 45, 3)}


@pytest.mark.parametrize("kinds", [(), ("section",), ("item",), ("item", "tag"), ("type",)])
@pytest.mark.parametrize("described", [False, True])
def test_rows_and_lists_follow_the_rule_as_written(kinds, described):
    counts, about = mixed_feed(len(kinds))
    about = about if described else {}
    expected = literally(counts, kinds, about)
    assert totals(compared_rows(table(counts), kinds, catalogue_of(about))) == expected

    config = SimilarityConfig(kinds=kinds)
    ours = compute(table(counts), WINDOW, config, catalogue=catalogue_of(about)).lists
    # With every kind chosen, counts are compared as they are given.
    every = SimilarityConfig(kinds=("item", "tag", "section", "type", ""))
    padding = {(user, "unchosen:x", t): 1 for (user, _, t), count in counts.items() if count}
    theirs = compute(table({**expected, **padding}), WINDOW, every).lists
    assert (ours.neighbours == theirs.neighbours).all()
    assert (ours.scores == theirs.scores).all()
    assert ours.reasons == theirs.reasons


def test_one_hashtag_leaves_the_lists_of_a_click_stream_as_they_were():
    clicks = {(f"u{n % 50}", f"item:{n % 37}", 20_000 + n % 7): 1 for n in range(500)}
    before = compute(table(clicks), WINDOW, SimilarityConfig()).lists
    after = compute(table(clicks | {("u0", "tag:x", 20_009): 1}), WINDOW, SimilarityConfig()).lists
    assert (after.neighbours[:, 0] >= 0).sum() == 50
    others = (before.neighbours != 0).all(axis=1) & (before.users.to_numpy(False) != "u0")
    assert others.any()
    assert (after.neighbours[others] == before.neighbours[others]).all()


def test_readers_of_different_stories_in_one_section_are_alike():
    clicks = table({("ann", "item:a", 20_000): 1, ("bob", "item:b", 20_000): 1})
    catalogue = catalogue_of({"a": ["section:science"], "b": ["section:science"]})
    assert compute(clicks, WINDOW, SimilarityConfig()).lists.neighbours.max() == -1
    lists = compute(clicks, WINDOW, SimilarityConfig(), catalogue=catalogue).lists
    assert lists.neighbours[:, 0].tolist() == [1, 0]
    assert lists.reasons.to_pylist() == ["section:science"]
