import json
from compression import zstd

import pyarrow as pa
import pytest

from stream.store.blocks import decode_block
from tests.feeds import at, event, random_feed, similar

SECRET = "user3"


def control(action, day, user=SECRET):
    return {"control": action, "user": user, "time": at(day)}


def named(service):
    return {entry["user"] for entries in similar(service.lists()).values() for entry in entries}


def everything_in_redis(service):
    """Every key and value of the whole server's store, with all that is compressed decoded."""
    found = []
    with service.store.redis() as redis:
        readers = {b"string": lambda key: [redis.get(key)], b"set": redis.smembers}
        readers[b"hash"] = lambda key: [
            part for pair in redis.hgetall(key).items() for part in pair
        ]
        readers[b"list"] = lambda key: redis.lrange(key, 0, -1)
        readers[b"none"] = lambda key: []
        for key in redis.keys(f"{service.settings.name}:*"):
            found += [key, *map(_decoded, readers[redis.type(key)](key))]
    return b"\n".join(found)


def _decoded(value):
    if (value or b"").startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.decompress(value)
    if not (value or b"").startswith(b"\xff\xff\xff\xff"):
        return value or b""
    columns = decode_block(value).columns
    texts = [c.dictionary if pa.types.is_dictionary(c.type) else c for c in columns]
    return repr([column.to_pylist() for column in texts]).encode()


@pytest.mark.parametrize("preview", [False, True], ids=["final", "preview"])
def test_forgotten_user_leaves_redis_and_every_list_without_a_close(make_service, preview):
    service = make_service(preview=preview, every="1d")
    service.send([*random_feed(ids=True), event(SECRET, 2, "tag:only-theirs")])
    service.start().settle()
    closed = service.progress.closed
    assert SECRET in named(service)
    assert b"only-theirs" in everything_in_redis(service)
    assert b'{"user":"user3","window_start"' in everything_in_redis(service), "the view is read"

    service.send([event(SECRET, 11.9, "tag:still-live")])
    assert service.command("forget", SECRET).returncode == 0
    service.settle()
    assert service.progress.closed == closed
    assert [r.value for r in service.read() if r.key == SECRET.encode()][-1] is None
    assert SECRET not in named(service)
    stored = everything_in_redis(service)
    assert b"user4" in stored
    assert not [text for text in (SECRET, "only-theirs", "still-live") if text.encode() in stored]


def test_forget_works_in_any_order_and_spares_later_intervals(service):
    feed = random_feed()
    service.start().send([*feed[:200:2], control("forget", 7.2)])
    service.settle()
    service.send(feed[1:200:2] + feed[200:])
    service.assert_equals_replay()
    kept = {interval for user, _, interval in service.stored_counts() if user == SECRET}
    assert min(kept) == min(interval for _, _, interval in service.stored_counts()) + 8
    assert service.records()["forgotten"] > 0


def test_reading_the_topic_again_does_not_bring_a_user_back(service):
    service.start().send([*random_feed(), control("forget", 12)])
    service.settle()
    published = len(service.read())
    with service.store.redis() as redis:
        redis.delete(*redis.keys(f"{service.settings.name}:*"))
    service.assert_equals_replay()
    assert len(service.read()) > published
    assert SECRET not in named(service) | service.lists().keys()
    assert SECRET.encode() not in everything_in_redis(service)


def test_partly_forgotten_user_leaves_the_reasons_of_an_unchanged_preview(make_service):
    service = make_service(preview=True)
    early = [event(user, 0.5, "tag:private") for user in ("ann", SECRET)]
    later = [event(user, 1 + n / 10, "tag:public") for n in range(6) for user in ("ann", SECRET)]
    service.start().send(early + later)
    service.settle()
    assert "tag:private" in json.dumps(service.lists())
    service.send([control("forget", 0.6)])
    service.settle()
    assert service.lists()["ann"]["similar"][0]["because"] == ["tag:public"]
    assert "tag:private" not in json.dumps(service.lists())


def test_hide_and_show_are_reversible_and_do_not_wait(make_service):
    service = make_service(every="1d")
    service.send(random_feed())
    service.start().settle()
    before = similar(service.lists())
    assert service.command("hide", SECRET).returncode == 0
    service.settle()
    assert SECRET not in named(service)
    assert service.lists()[SECRET]["similar"] == before[SECRET]
    assert service.command("show", SECRET).returncode == 0
    service.settle()
    assert similar(service.lists()) == before


def test_latest_hide_or_show_wins_whatever_the_order_of_arrival(service):
    service.start().send(random_feed())
    for record in (control("hide", 5), control("show", 4), control("show", 5)):
        service.send(
            [record, control({"hide": "show", "show": "hide"}[record["control"]], 0, "user4")]
        )
        service.drain()
    service.send([control("show", 1, "user4")])
    service.assert_equals_replay()
    assert SECRET not in named(service)
    assert "user4" in named(service)
