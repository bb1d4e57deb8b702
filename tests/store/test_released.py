"""A whole store, as commit c5fff63 left it while running. Never edit the fixture.

It has sealed blocks, a live list on each shard, erasures, the view and the leader's progress,
together with the events that were counted and the lists that were published.
"""

import json
from base64 import b64decode
from pathlib import Path

from stream.store.view import read_entries
from tests.feeds import event

SAVED = json.loads(Path(__file__).with_name("released-0.1.0.json").read_text())


def test_released_store_is_served_goes_on_counting_and_gives_the_lists_of_replay(make_service):
    service = make_service(name="released", shards=2, partitions=1)
    service.send(SAVED["events"])
    # The topic is the same but for its id, which the broker chooses.
    old, [new] = SAVED["topic_id"], {end.topic_id for end in service.topics.input_ends().values()}
    with service.store.redis() as redis:
        for key in redis.keys("released:*"):  # sending has begun a new store
            redis.delete(key)
        for key, (command, *values) in SAVED["keys"].items():
            saved = (b64decode(value).replace(old.encode(), new.encode()) for value in values)
            shortened = (value.replace(old[:8].encode(), new[:8].encode()) for value in saved)
            redis.execute_command(command, key, *shortened)

    served = read_entries(service.store, "similar", list(SAVED["similar"]))
    assert {user: json.loads(message) for user, message in served.items()} == SAVED["similar"]

    # At the start of an interval, which is where the upgrade dates the earlier ones.
    later = [
        event(f"user{n % 8}", 5 + n // 16, f"tag:{n % 5}", item=f"story{n % 14}") for n in range(32)
    ]
    service.send([*later, SAVED["events"][50], SAVED["events"][-1]])
    service.start().assert_equals_replay()
    assert service.records()["duplicate"] == 2
    assert service.view_equals_topics()
