"""`feed` and `demo --live`, against a stand-in for Jetstream on loopback."""

import json
import signal
import subprocess
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from stream.events.digests import user_digest
from stream.store.markers import read_erasures
from stream.store.state import read_cursor
from tests.events.records import jetstream_v2
from tests.feeds import START
from tests.service import command, eventually
from tests.shared import shared_file

V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"


def post(number, user, tag, seconds):
    feature = {"$type": "app.bsky.richtext.facet#tag", "tag": tag}
    record = {
        "$type": "app.bsky.feed.post",
        "createdAt": datetime.fromtimestamp(seconds, UTC).isoformat(),
        "text": f"#{tag}",
        "facets": [{"index": {"byteStart": 0, "byteEnd": len(tag) + 1}, "features": [feature]}],
    }
    commit = {"operation": "create", "collection": record["$type"], "rkey": f"r{number}"}
    event = {"did": f"did:plc:{user}", "time_us": int(seconds * 1e6), "kind": "commit"}
    return json.dumps(event | {"commit": commit | {"record": record}})


def posts(numbers):
    return [post(n, f"user{n % 3}", "comets", START + 2 * n) for n in numbers]


class Jetstream:
    """Plays `records` from the cursor on. Each of `drops` cuts a connection after so many."""

    def __init__(self):
        self.records, self.drops, self.queries = [], [], []
        self.server = serve(self._play, "127.0.0.1", 0, process_request=self._route)
        self.url = f"ws://127.0.0.1:{self.server.socket.getsockname()[1]}/subscribe"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def _route(self, connection, request):
        parts = urlsplit(request.path)
        if parts.path == V2 and "wanted" in parts.query:
            return connection.respond(400, "")
        return None if parts.path in ("/subscribe", V2) else connection.respond(404, "")

    def _play(self, connection):
        self.queries.append(query := parse_qs(urlsplit(connection.request.path).query))
        cursor = int(query.get("cursor", [0])[0])
        due = [r for r in self.records if not cursor or json.loads(r)["time_us"] >= cursor]
        if connection.request.path.startswith(V2):
            due = [json.dumps(jetstream_v2(json.loads(record))) for record in due]
        drop = self.drops.pop(0) if self.drops else None
        with suppress(ConnectionClosed):
            for record in due[:drop]:
                connection.send(record)
            if drop is None:
                connection.recv()
        connection.close_socket()


@pytest.fixture
def jetstream(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stand_in = Jetstream()
    yield stand_in
    stand_in.server.shutdown()


def forwarded(service):
    topic = service.settings.posts
    return service.read(topic) if service.topics.find(topic) else []


def await_cursor(service, records):
    newest = max(json.loads(record)["time_us"] for record in records)
    eventually(lambda: read_cursor(service.store) == newest, 30)


def test_the_real_samples_all_arrive_through_dropped_connections(service, jetstream):
    jetstream.records = shared_file("data/wire/bluesky/expected_v1.jsonl").read_text().splitlines()
    jetstream.drops = [40, 100]
    service.spawn("feed", "bluesky", "--jetstream", jetstream.url)
    await_cursor(service, jetstream.records)
    records = forwarded(service)
    assert {record.value.decode() for record in records} == set(jetstream.records)
    assert all(record.key.decode() == json.loads(record.value)["did"] for record in records)
    assert len(jetstream.queries) == 3


def test_posts_count_once_through_a_drop_and_a_kill(service, jetstream):
    """The restart is also a move from v1 to v2."""
    arguments = "feed", "bluesky", "--no-enrich", "--jetstream"
    jetstream.records, jetstream.drops = posts(range(20)), [10]
    service.start("ingest")
    first = service.spawn(*arguments, jetstream.url)
    await_cursor(service, jetstream.records)
    first.kill()
    jetstream.records = posts(range(30))
    second = service.spawn(*arguments, jetstream.url.replace("/subscribe", V2))
    await_cursor(service, jetstream.records)
    service.drain()

    assert service.records() == {"counted": 30, "duplicate": 6}
    wanted = {"wantedCollections": ["app.bsky.feed.post"]}
    asked = {"collections": ["app.bsky.feed.post"], "kinds": ["commit", "account"]}
    resumed = [{"cursor": [f"{START + last - 5}000000"]} for last in (18, 38)]
    assert jetstream.queries == [wanted, wanted | resumed[0], asked | resumed[1]]
    second.send_signal(signal.SIGTERM)
    assert second.wait(10) == 0


def test_an_inactive_account_is_out_of_lists_until_it_is_active_unless_hidden(service):
    def status(user, seconds, **account):
        event = {"did": f"did:plc:{user}", "time_us": int(seconds * 1e6), "kind": "account"}
        return jetstream_v2(event | {"account": account})

    def listed():
        lists = service.lists().values()
        return {entry["user"][8:] for each in lists for entry in each["similar"]}

    users = ["ann", "bob", "cy", "dee"]
    service.start(min_active=1, preview=True)
    service.send([json.loads(post(0, user, "comets", START + 3600)) for user in users])
    eventually(lambda: listed() == {*users}, 60)
    service.send([{"control": "hide", "user": "did:plc:bob", "time": START}])
    service.send([status(user, START + 1, active=False, status="takendown") for user in users[:2]])
    eventually(lambda: listed() == {"cy", "dee"}, 60)
    service.send([status(user, START + 2, active=True) for user in ("bob", "ann")])
    service.drain()
    eventually(lambda: listed() == {"ann", "cy", "dee"}, 60)
    assert user_digest("did:plc:bob") in read_erasures(service.store).hidden


def test_a_broken_record_is_forwarded_and_stops_nothing(service, jetstream):
    jetstream.records = ["{not json", "[]", *posts([1])]
    service.spawn("feed", "bluesky", "--jetstream", jetstream.url)
    await_cursor(service, posts([1]))
    assert {record.value.decode() for record in forwarded(service)} == set(jetstream.records)


def test_a_wrong_path_ends_the_command_with_the_way_out(service, jetstream):
    ended = service.command("feed", "bluesky", "--jetstream", f"{jetstream.url}d")
    assert ended.returncode == 1
    assert "(status 404). Correct --jetstream" in ended.stderr


@pytest.mark.long
def test_the_live_demo_shows_lists_of_the_feeds_users(jetstream):
    tags = {"ann": "comets", "bob": "comets", "cy": "baking"}
    now = time.time()
    jetstream.records = [post(n, *each, now + n / 10) for n, each in enumerate(tags.items())]
    ended = command("demo", "--live", "--jetstream", jetstream.url, stdin=subprocess.DEVNULL)
    assert ended.returncode == 0, ended.stderr
    rows = [line.split() for line in ended.stdout.splitlines() if "did:plc:" in line]
    assert rows == [
        ["did:plc:ann", "did:plc:bob", "1.000", "tag:comets"],
        ["did:plc:bob", "did:plc:ann", "1.000", "tag:comets"],
    ]


@pytest.mark.long
def test_the_live_demo_takes_no_file():
    assert "takes no file" in command("demo", "--live", "events.jsonl").stderr
