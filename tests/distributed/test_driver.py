"""The tasks, run one after the other on a real store, against `compute`."""

import numpy as np
import pytest

from stream.pipeline.compute import compute
from stream.pipeline.messages.changes import lists_update
from stream.pipeline.profiles import with_interval_before
from stream.pipeline.trending import trending_concepts
from stream.store.sealing import Sealer
from stream.timeline.window import Window
from tests.feeds import DAY, FIRST_DAY, at, event, random_feed

pytest.importorskip("ray")
driver = pytest.importorskip("stream.distributed.driver")


class InTurn:
    """Stands where the cluster does, so that many cases need not each wait for Ray."""

    def start(self, function, *arguments, results=1):
        return function(*arguments)

    def each(self, function, calls):
        return (function(*arguments) for arguments in calls)

    def share(self, value):
        return value

    fetch = wait = share


def messages(update, window, rows):
    chunks = update.render(window, final=True, revision=1, rows=rows)
    return [value for _, values in chunks for value in values]


def test_tasks_give_the_outputs_of_one_process_bit_for_bit(make_service):
    service = make_service(shards=5)
    # Clicks alone on days 0 to 3, tags for one user on day 4, and then everything.
    clicks = [event(f"user{n % 30}", n % 4, item=f"https://example.org/{n % 7}") for n in range(90)]
    service.send([*clicks, event("user1", 4, "tag:1"), event("only-items", 9, item="x")])
    service.send(random_feed(1500, days=10, users=90, first_day=5, links=30))
    service.send([{"control": "hide", "item": "tag:3", "time": at(0)}])
    service.start("ingest").drain()
    sealer = Sealer(service.store)
    snapshot = sealer.seal_all(0)
    erasures = snapshot.erasures

    cases = [(0, {}), (4, {}), (5, {}), (15, {"search": "fast"}), (15, {"kinds": ("item",)})]
    cases += [(15, {"similarity": name}) for name in ("multiscale", "f1", "f2", "tfidf")]
    for day, options in cases:
        settings, window = (
            service.settings.model_copy(update=options),
            Window(FIRST_DAY + day, 9, DAY),
        )
        job = driver.tasks.Job(
            window, settings.similarity_config, settings.recommend_config, erasures
        )
        entries = snapshot.entries(with_interval_before(window))
        spread, trends = driver.compute_on(InTurn(), settings, entries, job, {})
        counts = sealer.read(entries)
        whole = compute(counts, *job)
        assert trends == trending_concepts(counts, window, erasures)
        assert (spread.trending, spread.lists.recall) == (whole.trending, whole.lists.recall)
        assert spread.lists.components == whole.lists.components

        ours, theirs = (lists_update(one.lists, erasures, preview=True) for one in (spread, whole))
        rows = np.arange(len(whole.lists.users))
        assert bool(len(rows)) == bool(day)
        assert ours.digests == theirs.digests
        assert messages(driver.rendered_on(InTurn(), ours), window, rows) == messages(
            theirs, window, rows
        )
        if whole.recommendations:
            digests = [one.recommendations.content_digests() for one in (spread, whole)]
            assert np.array_equal(*digests)
