"""The stages on a part for each shard of a real store, as Ray runs them, against one part."""

import pickle
from functools import partial

from stream.distributed.shards import shard_parts
from stream.events.catalogue.entries import entry_of
from stream.pipeline.backend import InProcess
from stream.pipeline.catalogue import catalogue_of
from stream.pipeline.compute import run_stages
from stream.pipeline.messages.revision import Revision
from stream.pipeline.profiles import span_to_read
from stream.pipeline.tasks import Job
from stream.store.sealing import Sealer
from stream.timeline.window import Window
from tests.feeds import DAY, FIRST_DAY, at, event, random_catalogue, random_feed


class InSmallBlocks(InProcess):
    def block_size(self, users):
        return 7

    def index_parts(self, components):
        return 3

    def split(self, results, task, *arguments):
        return pickle.loads(pickle.dumps(list(task(*arguments))))


def by_key(shards):
    """Each user's message and digest."""
    return {
        key: (value, digests[key])
        for messages, digests in shards
        for chunk in messages.render()
        for key, value in zip(*chunk, strict=True)
    }


def published(outputs, job):
    revision = Revision(1, job.window, True, job.erasures, preview=True, name_sharers=True)
    return (
        by_key(map(revision.for_lists, outputs.lists)),
        by_key(map(revision.for_items, outputs.recommendations)),
        outputs.weights is not None and outputs.weights.tolist(),
        outputs.summary,
    )


def test_many_parts_give_the_outputs_of_one_bit_for_bit(make_service):
    service = make_service(shards=5, name_sharers=True)
    # Clicks alone on days 0 to 3, tags for one user on day 4, and then everything.
    clicks = [event(f"user{n % 30}", n % 4, item=f"https://example.org/{n % 7}") for n in range(90)]
    service.send([*clicks, event("user1", 4, "tag:1"), event("only-items", 9, item="x")])
    service.send(random_feed(1500, days=10, users=90, first_day=5, links=30))
    service.send([{"control": "hide", "item": "tag:3", "time": at(0)}])
    service.start("ingest").drain()
    sealer = Sealer(service.store)
    snapshot = sealer.seal_all(0)
    erasures = snapshot.erasures

    catalogue = catalogue_of(map(entry_of, random_catalogue(links=5)))

    cases = [(0, {}), (4, {}), (5, {}), (15, {"search": "fast"}), (15, {"kinds": ("item",)})]
    cases += [(15, {"similarity": name}) for name in ("multiscale", "f1", "f2", "tfidf")]
    for day, options in cases:
        settings = service.settings.model_copy(update=options)
        window = Window(FIRST_DAY + day, 9, DAY)
        configs = settings.similarity_config, settings.recommend_config
        job = Job(window, *configs, erasures, threads=1, catalogue=catalogue)
        entries = snapshot.entries(span_to_read(window, erasures))
        spread = run_stages(InSmallBlocks(1), job, shard_parts(settings, entries), {})
        whole = run_stages(InProcess(1), job, [partial(sealer.read, entries)], {})
        assert bool(len(whole.summary.users)) == bool(day)
        assert len(spread.lists) == (5 if day else 1)
        assert published(spread, job) == published(whole, job)
