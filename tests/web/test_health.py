import json
import time

import psutil

from stream.local.redis import RedisServer
from stream.monitoring.health import liveness
from stream.monitoring.heartbeat import Heartbeat
from stream.settings import Settings
from tests.feeds import random_feed
from tests.service import eventually
from tests.web.serving import TOKEN, Listening


def test_loop_is_stuck_only_when_it_stops_beating(monkeypatch):
    heartbeats = [Heartbeat(role, Settings()) for role in ("ingest", "refresh")]
    began = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: began + 300)
    assert liveness(heartbeats).reasons == ["ingest has been stuck for 300 s."]
    heartbeats[0].beat()
    assert liveness(heartbeats).ok


def test_frozen_role_fails_the_health_check_of_run(make_service, tmp_path):
    run = Listening(make_service(stuck_after="2s"), tmp_path / "log", "run")
    eventually(lambda: "ingest" not in run.get("/readyz").body.decode())
    assert run.get("/api/users/ann/similar").status == 404
    entries = map(json.loads, run.log.read_text().splitlines())
    ingest = psutil.Process(next(e["pid"] for e in entries if e.get("started") == "ingest"))
    ingest.suspend()
    try:
        eventually(lambda: "ingest has been stuck" in run.get("/healthz").body.decode())
        assert run.get("/healthz").status == 503
        assert not run.get("/api/status").json["healthy"]
    finally:
        ingest.resume()
    eventually(lambda: run.get("/healthz").status == 200)


def test_outage_fails_readiness_with_its_reason_but_not_health(make_service, tmp_path):
    with RedisServer(tmp_path) as redis:
        service = make_service(redis=redis.url)
        ingest = Listening(service, tmp_path / "1", "ingest", "--metrics-port", "0", token=TOKEN)
        serve = Listening(service, tmp_path / "2", "serve", token=TOKEN)
        eventually(lambda: ingest.get("/readyz").status == serve.get("/readyz").status == 200)
        assert b'role="ingest"} 1.0' in ingest.get("/metrics").body
        assert ingest.get("/metrics", Authorization="").status == 401
        assert "No copy of refresh" in serve.get("/api/status").json["problems"][0]["message"]

    for role in (ingest, serve):
        eventually(lambda role=role: "Redis at" in role.get("/readyz").body.decode())
        assert (role.get("/readyz").status, role.get("/healthz").status) == (503, 200)
        assert role.get("/readyz", Authorization="").json == {"ok": False, "reasons": []}
        eventually(lambda role=role: b'server="redis"} 0.0' in role.get("/metrics").body)
        assert b"records_total" not in role.get("/metrics").body
    assert serve.user("ann", "similar").status == 503
    assert serve.get("/api/status").json["status"] is None


def test_lists_are_served_without_kafka(site, tmp_path):
    # Redis's port answers, but never as a broker.
    no_kafka = site.service.settings.redis_address
    serve = Listening(site.service, tmp_path / "log", "serve", "--kafka", no_kafka)
    assert serve.user("ann", "similar").body == site.user("ann", "similar").body
    overview = serve.get("/api/status").json
    assert "Kafka at" in overview["problems"][0]["message"]
    assert (overview["healthy"], overview["status"]["lag"]) == (False, None)
    eventually(lambda: serve.get("/readyz").status == 200)
    assert serve.get("/api/trending").json["items"]
    serve.process.terminate()
    assert serve.process.wait(10) == 0


def test_store_made_later_with_another_shape_is_named_and_not_misread(service, tmp_path):
    serve = Listening(service, tmp_path / "log", "serve", "--shards", "4")
    service.send([])
    eventually(lambda: "Pass --shards 16" in serve.get("/readyz").body.decode(), 10)
    for route in ("similar", "recommendations", "profile"):
        reply = serve.user("ann", route)
        assert reply.status == 503
        assert "Pass --shards 16" in reply.json["detail"]


def test_missing_view_is_not_taken_for_a_user_with_no_list(service, tmp_path):
    service.send(random_feed())
    serve = Listening(service.start(), tmp_path / "log", "serve")
    service.settle()
    service.stop()
    assert [serve.user(user, "similar").status for user in ("user1", "nobody")] == [200, 404]
    with service.store.redis() as redis:
        redis.delete(*(service.store.key(shard, "view") for shard in service.store.shards))
    assert serve.user("user1", "similar").status == 503
