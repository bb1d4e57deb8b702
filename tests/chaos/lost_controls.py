"""Controls that have left the events topic, against a Redis that is lost, restored or reset.

The clicks are on an --input topic, which still has all that was erased.
"""

import json
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from kafka import TopicPartition

from stream.admin.reset import reset_service
from stream.errors import StreamError
from stream.local.servers import local_servers
from tests.chaos import faults
from tests.chaos.harness import settle
from tests.chaos.world import World
from tests.feeds import at, random_feed
from tests.service import Service, eventually

USERS = ITEMS = 60
CLICKS = random_feed(size=3000, users=USERS, links=ITEMS)


def run_lost_controls(rounds, seed, report=print):
    """Raises AssertionError if anything erased is counted or published again."""
    with local_servers() as servers, TemporaryDirectory() as folder:
        places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
        with closing(Service(name="theirs", **places)) as theirs:
            theirs.send(CLICKS)
        # A kill can lose the group's note that the deleted records held no event.
        settings = {"input_topics": theirs.settings.events, "accept_gap": True}
        with closing(World(servers, Path(folder), [], seed, **settings)) as world:
            world.start()
            world.wait_until_started()
            erasing = Erasing(world)
            for number in range(rounds):
                fault = FAULTS[number % len(FAULTS)]
                fault(world, erasing.more)
                erasing.verify()
                report(f"{fault.__name__.replace('_', ' ')}: {len(erasing.gone)} names stay erased")


class Erasing:
    def __init__(self, world):
        self.world, self.controls, self.gone, self.published = world, [], [], {}

    def more(self):
        """Send controls, kill a copy of ingest meanwhile, and let them leave the events topic."""
        world, number = self.world, len(self.gone)
        forgotten, hidden, shown = (f"user{number + n}" for n in range(3))
        item = f"https://example.org/{number}"
        controls = [
            {"control": "forget", "user": forgotten, "time": at(12)},
            {"control": "hide", "user": hidden, "time": at(12)},
            {"control": "show", "user": hidden, "time": at(11)},
            {"control": "hide", "item": item, "time": at(12)},
            {"control": "hide", "user": shown, "time": at(11)},
            {"control": "show", "user": shown, "time": at(12)},
        ]
        with closing(Service(**world.service.values)) as service:
            service.send(world.rng.sample(controls, len(controls)))
            (copy := world.rng.choice(world.ingests)).kill()
            copy.start()
            settle(world, service)
            ends = service.topics.ends(service.settings.events)
            offsets = {TopicPartition(*place): end.offset for place, end in ends.items()}
            service.topics.ask(lambda admin: admin.delete_records(offsets))
            for topic in (service.settings.lists, service.settings.recommendations):
                self.published |= service.topics.ends(topic)
        self.controls += controls
        self.gone += [forgotten, hidden, item]

    def verify(self):
        with closing(Service(**self.world.service.values)) as service:
            settle(self.world, service)
            service.assert_equals_replay(CLICKS + self.controls)
            for topic in (service.settings.lists, service.settings.recommendations):
                for record in service.read(topic):
                    if record.value and record.offset >= self.published[record[:2]].offset:
                        message = json.loads(record.value)
                        entries = message.get("similar") or message.get("items") or []
                        named = {entry.get("user") or entry["item"] for entry in entries}
                        assert named.isdisjoint(self.gone), "an erased name was published again"
            eventually(service.view_equals_topics)


def empty_redis(world, erase):
    erase()
    faults.empty_redis(world)


def restore_a_backup(world, erase):
    faults.roll_redis_back(world, erase)


def reset_with_events(world, erase):
    erase()
    for copy in world.copies:
        copy.kill()

    def reset():
        # It refuses until the sessions and the lease of the killed copies have run out.
        with suppress(StreamError), closing(Service(**world.service.values)) as service:
            return reset_service(service.store, service.topics, events=True)

    eventually(reset)
    world.start()


FAULTS = [empty_redis, restore_a_backup, reset_with_events]
