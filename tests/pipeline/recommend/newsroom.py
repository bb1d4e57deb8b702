"""Clicks by the minute, and a recommender that has read them."""

import pyarrow as pa

from stream.pipeline.catalogue import CATALOGUE
from stream.pipeline.erasure import Erasures
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.recommend.recommender import Recommender
from stream.timeline.window import Window
from tests.feeds import DAY, FIRST_DAY, START, replayed

WINDOW = Window(FIRST_DAY + 10, 64, DAY)
# Times are minutes from the start of the window's last day.
TODAY = START + 9 * DAY


def click(user, item, minute, **more):
    return {"user": user, "item": item, "time": TODAY + int(60 * minute)} | more


def crowd(item, readers, minute, name=None):
    """Readers who each read one item, a second apart."""
    return [click(f"{name or item}-{n}", item, minute + n / 60) for n in range(readers)]


def story(item, minute=None, concepts=(), labels=(), **more):
    published = None if minute is None else TODAY + 60 * minute
    fields = {"item": item, "published": published, "concepts": concepts, "labels": labels}
    return fields | {"withdrawn": False, "extracted": False} | more


def catalogue(stories):
    return pa.Table.from_pylist(list(stories), CATALOGUE)


def counts(events):
    return replayed(events).counts


def recommender(events, stories=(), erasures=None, **options):
    config = RecommendConfig(name_sharers=True)
    known = erasures or Erasures()
    return Recommender(counts(events), WINDOW, config, known, catalogue(stories), **options)


def offered(recommender, user, neighbours=(), **filters):
    return [entry["item"] for entry in recommender.recommend(user, Filters(**filters), neighbours)]
