import random
from collections import defaultdict

import pytest

from stream.live.concepts import ConceptTrends
from stream.pipeline.erasure import Erasures
from stream.timeline.window import Window
from tests.feeds import DAY, FIRST_DAY, as_counter, at, event, random_feed, replayed

WINDOW = Window(FIRST_DAY + 12, 64, DAY)


def by_hand(records):
    """Of the feed without the hidden user's events."""
    days = defaultdict(lambda: [set() for _ in range(7)])
    for user, concept, interval in as_counter(replayed(records).counts, WINDOW.end - 7):
        if concept.startswith("tag:"):
            days[concept][interval - WINDOW.end].add(user)
    found = [(name, len(set().union(*sets)), list(map(len, sets))) for name, sets in days.items()]
    return sorted(found, key=lambda one: (-one[1], one[0]))


@pytest.mark.parametrize("seed", range(4))
def test_trends_equal_a_count_by_hand_in_any_order_of_events_and_erasures(seed):
    feed = random_feed(seed=seed, links=5) + [
        event("user1", 9, f"tag:x{n}", handle="One") for n in range(150)
    ]
    forget = {"control": "forget", "user": "user2", "time": at(8.5)}
    hides = [
        {"control": "hide", "time": at(0)} | it for it in ({"user": "user3"}, {"item": "tag:4"})
    ]
    passing = {"control": "hide", "user": "user1", "time": at(0)}
    rng, trends = random.Random(seed), ConceptTrends(WINDOW, Erasures())
    rng.shuffle(feed)
    changes = {seed * 50: [forget], 200: [forget, passing], 250 + seed * 50: [forget, *hides]}
    for first in range(0, len(feed), 50):
        if first in changes:
            trends.set_erasures(replayed(changes[first]).erasures)
        trends.add(replayed(feed[first : first + 50]).counts)
        trends.leading()
    expected = by_hand([forget, *(one for one in feed if one["user"] != "user3")])
    assert trends.leading() == [one for one in expected if one[0] != "tag:4"][:100]
