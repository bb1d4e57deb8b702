"""Small feeds for tests, and what `replay` makes of any feed."""

import json
import random
from collections import Counter
from datetime import UTC, datetime

from stream.events.catalogue.entries import entry_of
from stream.events.decode import decode
from stream.events.files.chunk import Chunk
from stream.pipeline.catalogue import catalogue_of
from stream.pipeline.compute import compute
from stream.pipeline.messages.layouts import item_messages, list_messages
from stream.pipeline.replay import count
from stream.timeline.window import Window

DAY = 86_400
START = 1_735_689_600  # 2025-01-01
FIRST_DAY = START // DAY


def at(day):
    return datetime.fromtimestamp(START + day * DAY, UTC).isoformat()


def event(user, day, *concepts, **more):
    return {"user": user, "time": at(day), "concepts": list(concepts)} | more


def random_feed(size=400, days=12, users=15, seed=1, first_day=0, ids=False, links=0):
    """Events in time order. Without ids nothing but the marks keeps one from counting twice."""
    rng = random.Random(seed)
    moments = sorted(first_day + rng.randrange(days * 24) / 24 + 0.02 for _ in range(size))
    return [
        event(f"user{rng.randrange(users)}", day, *(f"tag:{rng.randrange(25)}" for _ in range(2)))
        | ({"id": f"{seed}-{number}"} if ids else {})
        | ({"item": f"https://example.org/{rng.randrange(links)}"} if links else {})
        for number, day in enumerate(moments)
    ]


def click_feed(links):
    return [{**each, "concepts": []} for each in random_feed(users=30, links=links)]


def random_catalogue(links):
    return [
        {
            "item": f"https://example.org/{n}",
            "title": f"Story {n}",
            "published": at(n % 5),
            "concepts": [f"section:{n % 4}", f"tag:{n % 11}"],
        }
        for n in range(links)
    ]


def encoded(records):
    return [json.dumps(r).encode() if isinstance(r, dict) else r for r in records]


def replayed(records, interval=DAY, catalogue=()):
    values = encoded(records)
    chunk = Chunk(values, list(range(len(values))), decode(values, 2**40))
    return count([chunk], interval, catalogue_of(map(entry_of, catalogue)))


def as_counter(counts, start=0):
    """A table of counts as {(user, concept, interval): count}."""
    totals = Counter()
    for user, concept, interval, amount, _ in zip(*counts.to_pydict().values(), strict=True):
        if interval >= start:
            totals[user, concept, interval] += amount
    return totals


def as_rows(counts, start=0):
    """A table of counts as {(user, concept, interval): (count, second)}, with rows of count 0."""
    rows = {}
    for *key, amount, second in zip(*counts.to_pydict().values(), strict=True):
        if key[2] >= start:
            total, first = rows.get(tuple(key), (0, second))
            rows[tuple(key)] = total + amount, min(first, second)
    return rows


def batch_outputs(counted, settings, end):
    """Each user's `similar` and `items`, for the window that ends at interval `end`."""
    window = Window(end, settings.intervals, settings.interval)
    made = compute(
        counted.counts,
        window,
        settings.similarity_config,
        settings.recommend_config,
        counted.erasures,
        catalogue=counted.catalogue,
    )
    lists = list_messages(made.lists, window).render()
    picks = item_messages(made.recommendations, window).render() if made.recommendations else []
    return similar(_parsed(lists)), items(_parsed(picks))


def _parsed(chunks):
    return {key.decode(): json.loads(value) for c in chunks for key, value in zip(*c, strict=True)}


def batch_lists(counted, settings, end):
    return batch_outputs(counted, settings, end)[0]


def similar(messages):
    return {user: message["similar"] for user, message in messages.items()}


def items(messages):
    return {user: message["items"] for user, message in messages.items()}
