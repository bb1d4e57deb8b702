import gzip
import json
import signal
import subprocess

import pytest

from stream.timeline.window import rfc3339
from tests.feeds import DAY, FIRST_DAY, at, encoded, event, random_feed, similar
from tests.service import command
from tests.shared import event_file


@pytest.mark.parametrize(
    ("name", "keyed"),
    [
        ("ira_2015", True),
        pytest.param("ira_2016", False, marks=pytest.mark.long),
        pytest.param("movietweetings_100k", True, marks=pytest.mark.long),
        pytest.param("stocknet", False, marks=pytest.mark.long),
    ],
)
def test_lists_on_the_topic_equal_replay_on_real_files(make_service, name, keyed):
    path = event_file(name)
    lines = gzip.decompress(path.read_bytes()).splitlines()
    service = make_service(partitions=6)
    running = service.spawn("run")
    if keyed:
        assert service.command("send", path).returncode == 0
    else:
        service.send(lines)
    service.settle()

    end = rfc3339(service.progress.closed * DAY)
    printed = command("replay", path, "--until", end).stdout.splitlines()
    expected = {message["user"]: message for message in map(json.loads, printed)}
    published = {user: message | {"revision": 0} for user, message in service.lists().items()}
    assert len(expected) > 100
    assert published == expected
    assert all(end.offset for end in service.topics.ends(service.settings.events).values())
    assert sum(service.records().values()) == len(lines)
    running.send_signal(signal.SIGTERM)
    assert running.wait(10) == 0


def test_lists_equal_replay_with_weights_items_and_duplicates(service):
    feed = random_feed(ids=True)
    feed += [event("user1", 3, "Tag:1", "tag:1", weight=7, item="https://example.org/A")]
    service.start().send(feed + feed[:50])
    service.assert_equals_replay()
    assert service.records() == {"counted": 401, "duplicate": 50}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read(service, codec):
    service.start("ingest")
    service.producer = service.new_producer(compression_type=codec, linger_ms=50)
    service.send(random_feed())
    service.drain()
    assert service.records() == {"counted": 400}


def test_message_is_as_documented(service):
    service.send([event(user, day, "tag:ai") for day in range(6) for user in ("ann", "bob")])
    service.send([event("cy", 1, "tag:own"), event("cy", 6.5, "tag:own")])
    service.start().settle()
    message = service.lists()["ann"]
    assert message.pop("revision") > 0
    assert message == {
        "user": "ann",
        "window_start": "2024-11-04T00:00:00Z",
        "window_end": "2025-01-07T00:00:00Z",
        "final": True,
        "similarity": "multiscale",
        "similar": [{"user": "bob", "score": 1.0, "because": ["tag:ai"]}],
    }
    assert service.lists()["cy"]["similar"] == []


def test_late_event_counts_at_next_refresh(service):
    service.start().send(random_feed(ids=True))
    service.settle()
    before, closed = similar(service.lists()), service.progress.closed
    service.send([event("late", day, "tag:1", "tag:2", id=f"late{day}") for day in (2, 3)])
    service.assert_equals_replay()
    assert service.progress.closed == closed
    assert "late" in service.lists().keys() - before.keys()


def test_id_is_still_known_after_its_interval_is_sealed(service):
    feed = random_feed(ids=True)
    service.start().send(feed)
    service.settle()
    service.send([*feed, feed[0] | {"time": at(1.5)}, feed[0] | {"user": "other"}])
    service.assert_equals_replay()
    assert service.records() == {"counted": 402, "duplicate": 400}


def test_window_slides_expires_counts_and_withdraws_lists(make_service):
    service = make_service(intervals=4).start()
    service.send([event("leaver", 0.5, "tag:1"), *random_feed(days=3)])
    service.settle()
    assert "leaver" in service.lists()

    service.send(random_feed(days=6, first_day=3, seed=2))
    service.settle()
    service.send([event("leaver", 1, "tag:1")])
    service.assert_equals_replay()
    assert [r.value for r in service.read() if r.key == b"leaver"][-1] is None
    assert min(interval for _, _, interval in service.stored_counts()) == FIRST_DAY + 4
    assert service.records()["expired"] >= 1
    with service.store.redis() as redis:
        blocks = {key.split(b":")[-1] for key in redis.keys(f"{service.settings.name}:*:block:*")}
    assert len(blocks) == 5  # the window and the open interval


def test_group_offsets_are_committed_for_lag_tools(service):
    service.start("ingest").send(random_feed())
    group = service.settings.group_id

    def committed():
        offsets = service.topics.ask(lambda admin: admin.list_group_offsets(group))[group]
        return sum(entry.offset for entry in offsets.values())

    assert service.until(lambda: committed() == 400)


def test_demo_of_a_file_shows_its_users_lists(tmp_path):
    (file := tmp_path / "events.jsonl").write_bytes(b"\n".join(encoded(random_feed())))
    shown = command("demo", file, stdin=subprocess.DEVNULL)
    assert shown.returncode == 0, shown.stderr
    assert "Sent 400 records" in shown.stderr
    assert "15 lists read back from signals.similar-users" in shown.stdout


@pytest.mark.long
def test_demo_shows_lists_read_back_from_the_topic():
    shown = command("demo", stdin=subprocess.DEVNULL)
    assert shown.returncode == 0, shown.stderr
    assert "simulated news feed" in shown.stdout
    assert "+chef-" in shown.stdout
    assert "30 lists read back from signals.similar-users" in shown.stdout
    # The breaking story goes unread to a reader whom it fits, then leads, and climbs for the other.
    unread, first, _, last = map(str.split, shown.stdout.rstrip().splitlines()[-4:])
    assert " ".join(unread) == "0 0 not offered 1 not offered"
    assert last[:4] == ["10", "25", "1", "1"]
    assert int(last[4]) <= 5 < int(first[4])
