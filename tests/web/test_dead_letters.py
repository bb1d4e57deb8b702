import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import psutil
import pytest

from stream.broker import letter_index
from stream.broker.dead_letters import DeadLetterWriter
from stream.broker.event_consumer import Record
from stream.broker.reader import TopicReader
from stream.store.format import clear
from tests.feeds import at
from tests.web.serving import Listening


def refuse(service, reason, offsets, value=b"{}"):
    """Write the letters that ingest would."""
    service.producer.flush()
    records = (Record(service.settings.events, 0, n, 0, b"%d" % n, value) for n in offsets)
    with closing(DeadLetterWriter(service.settings)) as writer:
        writer.send([(record, reason) for record in records])


def test_forgotten_users_refused_record_is_not_shown(service, tmp_path):
    forget = {"control": "forget", "user": "ann", "time": at(1)}
    late = json.dumps({"text": "secret " * 99, "user": "ann", "time": "secret"}).encode()
    service.start("ingest").send([late, b'{"user": "bob", "time": ', forget])
    service.drain()
    service.stop()
    clear(service.store)  # Redis is not what remembers it
    serve = Listening(service, tmp_path / "log", "serve")
    reply = serve.get("/api/dead-letters")
    hers, his = sorted(reply.json["letters"], key=lambda letter: letter["value_start"])
    assert (hers["withheld"], his["withheld"]) == ("Its user was forgotten.", None)
    assert his["value_start"] == '{"user": "bob", "time": '
    assert b"secret" not in reply.body + serve.get(f"/api/dead-letters/{hers['id']}").body

    service.start("ingest").send([forget | {"user": "bob"}])
    service.drain()
    assert all(letter["withheld"] for letter in serve.get("/api/dead-letters").json["letters"])


@pytest.mark.parametrize("large", [4, pytest.param(400, marks=pytest.mark.long)])
def test_totals_and_pages_cover_the_whole_topic_in_little_memory(service, tmp_path, large):
    refuse(service, "user: empty", range(3))
    refuse(service, "user: empty", range(3))
    refuse(service, 'time: "x" is no date', range(3, 253))
    refuse(service, "large", range(1000, 1000 + large), b"x" * 10**6)
    serve = Listening(service, tmp_path / "log", "serve")
    process = psutil.Process(serve.process.pid)
    before = most = process.memory_info().rss
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(serve.get, "/api/dead-letters?limit=200") for _ in range(6)]
        while not asked[-1].done():
            most = max(most, process.memory_info().rss)
            process.cpu_percent(0.02)
    assert most - before < 200 << 20
    found = asked[-1].result().json
    assert found["by_reason"] == {"large": large, 'time: "…" is no date': 250, "user: empty": 3}
    first = found["letters"][0]
    assert (first["cut"], first["bytes"], first["value_start"]) == (True, 10**6, "x" * 500)
    assert serve.get(f"/api/dead-letters/{first['id']}").json["value_start"] == "x" * 10**6
    for id, status in (("1-0-99999", 404), ("1-77-0", 404), ("x", 422)):
        assert serve.get(f"/api/dead-letters/{id}").status == status

    offsets, query = [], {"reason": 'time: "…" is no date', "limit": 100}
    while query.get("before", "") is not None:
        page = serve.get(f"/api/dead-letters?{urlencode(query)}").json
        offsets += [letter["offset"] for letter in page["letters"]]
        query["before"] = page["next"]
    assert sorted(offsets) == list(range(3, 253))


def test_index_says_what_it_has_not_read_and_drops_what_left_the_topic(service, monkeypatch):
    index, topic = letter_index.LetterIndex(), service.settings.dead_letters

    def updated():
        with closing(TopicReader(service.topics, topic)) as reader:
            index.update(service.topics, reader)
        return index.totals().get("bad", 0), index.unread

    monkeypatch.setattr(letter_index, "_SECONDS_AN_UPDATE", 0)
    refuse(service, "bad", range(900))
    assert [updated(), updated()] == [(600, 300), (900, 0)]
    monkeypatch.setattr(letter_index, "_MOST_LETTERS", 100)
    assert updated() == (300, 600)
    service.command("reset", "--events", "--yes", check=True)
    assert updated() == (0, 0)
