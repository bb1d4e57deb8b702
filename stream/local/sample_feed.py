"""A small, simulated news feed in which some readers' interests shift. All of it is made up."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

START = datetime(2025, 3, 3, tzinfo=UTC)
DAYS = 42

_SEED = 2025
_ARTICLES_A_DAY = 3  # for each story
_HALF_LIFE = 5  # days in which a story loses half its readers


@dataclass(frozen=True)
class _Topic:
    name: str
    tags: tuple[str, ...]
    stories: dict[str, int]  # the entity that a story is about, and the day on which it breaks


@dataclass(frozen=True)
class _Shift:
    day: int
    circle: str
    description: str


# A user's name starts with their circle, so a list shows at a glance whom its user resembles.
_CIRCLES = {
    "astro": _Topic(
        "space",
        ("rockets", "telescopes", "orbits", "exoplanets"),
        {"kestrel lander": 0, "comet marlow": 14, "halo station": 29},
    ),
    "chef": _Topic(
        "food",
        ("baking", "recipes", "street-food", "ferments"),
        {"noodle week": 0, "sourdough cup": 12, "saffron shortage": 27},
    ),
    "goal": _Topic(
        "football",
        ("transfers", "tactics", "derby", "penalties"),
        {"puddleton rovers": 0, "lantern cup": 16, "mossy park stadium": 31},
    ),
    "pixel": _Topic(
        "technology",
        ("robots", "chips", "open-source", "gadgets"),
        {"quillphone": 0, "tinker robot": 13, "walnut chip": 28},
    ),
    "storm": _Topic(
        "weather",
        ("floods", "forecasts", "wind", "heatwaves"),
        {"late frost": 0, "cyclone bramble": 15, "river wend": 30},
    ),
    "tempo": _Topic(
        "music",
        ("jazz", "vinyl", "tours", "synths"),
        {"velvet turnips": 0, "driftwood festival": 17, "tin whistle awards": 32},
    ),
}
_ANGLES = (
    "what we know so far",
    "five things to watch",
    "the view from the ground",
    "your questions answered",
    "in pictures",
    "what happens next",
    "the numbers behind it",
)
_ANIMALS = ("otter", "heron", "badger", "gecko", "walrus")

_SHIFTS = {
    "astro-otter": _Shift(12, "chef", "leaves space for food when the Sourdough Cup opens"),
    "goal-heron": _Shift(13, "pixel", "drops football for technology after the Tinker robot"),
    "tempo-badger": _Shift(14, "astro", "turns from music to space when Comet Marlow appears"),
    "chef-gecko": _Shift(15, "storm", "turns from food to the weather as Cyclone Bramble lands"),
    "pixel-walrus": _Shift(16, "goal", "gives up technology for football during the Lantern Cup"),
}

FEATURED = {user: shift.description for user, shift in _SHIFTS.items()}
"""The users worth watching, each with the way their interests shift."""

# On the last day, since a story that is published after the window is not offered unread.
_BREAKS_AT = START + timedelta(days=DAYS, minutes=-12)
_WAVES = {2: 1, 5: 4, 10: 20}  # minutes since then, and new readers
BREAKING: dict[str, Any] = {
    "item": "https://example.org/weather/river-wend-bursts-its-banks",
    "title": "River Wend bursts its banks",
    "published": _BREAKS_AT.isoformat(),
    "concepts": ["topic:weather", "entity:river wend", "tag:floods"],
    "labels": ["paywall:no"],
}
"""The catalogue's record of a story that breaks just after the feed has ended."""
ONLOOKERS = ("storm-walrus", "tempo-otter")


def sample_feed() -> Iterator[dict[str, Any]]:
    """The same few thousand events on every call, in time order."""
    random = Random(_SEED)
    # Everyone also dips into one other topic, so that circles overlap as real ones do.
    sidelines = {
        f"{circle}-{animal}": random.choice([other for other in _CIRCLES if other != circle])
        for circle in _CIRCLES
        for animal in _ANIMALS
    }
    for day in range(DAYS):
        topics = [
            (user, _CIRCLES[circle])
            for user, sideline in sidelines.items()
            for circle in _reading(user, sideline, day, random)
        ]
        random.shuffle(topics)
        seconds = sorted(random.sample(range(24 * 3600), len(topics)))
        for number, ((user, topic), second) in enumerate(zip(topics, seconds, strict=True)):
            time = START + timedelta(days=day, seconds=second)
            yield {
                "id": f"{day}-{number}",
                "user": user,
                "time": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
                **_article(topic, day, random),
            }


def _reading(user: str, sideline: str, day: int, random: Random) -> list[str]:
    """The circle of each article that a user shares on a day."""
    circle, shares = user.partition("-")[0], random.randint(1, 4)
    if (shift := _SHIFTS.get(user)) and day >= shift.day:
        circle, shares = shift.circle, shares + 1
    return random.choices([circle, sideline], weights=[9, 1], k=shares)


def _article(topic: _Topic, day: int, random: Random) -> dict[str, Any]:
    """One of the day's articles on a topic, most likely about its freshest story."""
    ages = {entity: day - broke for entity, broke in topic.stories.items() if broke <= day}
    [entity] = random.choices(list(ages), [0.5 ** (age / _HALF_LIFE) for age in ages.values()])
    article = day * _ARTICLES_A_DAY + random.randrange(_ARTICLES_A_DAY)
    tag, angle = topic.tags[article % len(topic.tags)], _ANGLES[article % len(_ANGLES)]
    return {
        "concepts": [f"topic:{topic.name}", f"entity:{entity}", f"tag:{tag}"],
        "item": f"https://example.org/{topic.name}/{entity.replace(' ', '-')}-{article}",
        "title": f"{entity.title()}: {angle}",
    }


def sample_catalogue() -> list[dict[str, Any]]:
    """A record for each article of the feed. Every fifth is for subscribers."""
    records: dict[str, dict[str, Any]] = {}
    for event in sample_feed():
        paywall = "yes" if len(records) % 5 == 0 else "no"
        record = {name: event[name] for name in ("item", "title", "concepts")}
        record |= {"published": event["time"], "labels": [f"paywall:{paywall}"]}
        records.setdefault(event["item"], record)
    return list(records.values())


def breaking_reads() -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Waves of clicks on `BREAKING`, each with the minutes since it came out.

    Its own circle finds it first. Nobody of `ONLOOKERS` reads it, so it can still be offered them.
    """
    readers = [f"{circle}-{animal}" for circle in _CIRCLES for animal in _ANIMALS]
    readers.sort(key=lambda user: not user.startswith("storm"))
    waiting = (user for user in readers if user not in ONLOOKERS)
    for minutes, size in _WAVES.items():
        times = (_BREAKS_AT + timedelta(minutes=minutes, seconds=n - size) for n in range(size))
        yield (
            minutes,
            [
                {"user": user, "time": time.isoformat(), "item": BREAKING["item"]}
                for time, user in zip(times, waiting, strict=False)
            ],
        )
