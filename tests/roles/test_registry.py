import json
from contextlib import closing
from itertools import cycle

import pytest

from stream.admin.checks import run_checks
from stream.settings import Settings
from tests.events.registry.stand_in import StandIn
from tests.events.registry.views import FORMATS, MAPPING, view_of
from tests.feeds import as_counter, event, random_feed, replayed
from tests.service import eventually
from tests.store.conftest import Shelf
from tests.web.serving import Listening

FEED = random_feed(60)


@pytest.fixture
def registry():
    with closing(StandIn()) as running:
        yield running


@pytest.fixture
def service(make_service, registry):
    """With the feed on a topic of views, in each format by turns."""
    name = make_service().settings.name
    url = registry.url.replace("://", "://ann:hunter2@")
    views = f"{name}-views"
    service = make_service(name=name, input_topics=views, input=MAPPING, schema_registry=url)
    shape = {"num_partitions": 2, "replication_factor": 1, "configs": {"retention.ms": "-1"}}
    service.topics.ask(lambda admin: admin.create_topics({views: shape}, wait_for_metadata=True))
    writers = cycle([serializer(registry.client()) for serializer in FORMATS.values()])
    for own, write in zip(FEED, writers, strict=False):
        service.producer.send(views, write(view_of(own)))
    service.producer.flush()
    registry.login = "ann:hunter2"
    return service


def test_topic_waits_for_its_registry_while_ours_is_read(service, registry, tmp_path):
    registry.fault = 503, {}
    ingest = Listening(service, tmp_path / "log", "ingest", "--metrics-port", "0")
    eventually(lambda: "schema registry" in ingest.get("/readyz").body.decode())
    service.send(ours := [event("ours", 0, "tag:a")])
    asked = len(registry.asked)
    while len(registry.asked) == asked or not service.records():
        assert ingest.get("/readyz").status == 503
    assert ingest.get("/healthz").status == 200
    assert service.records() == {"counted": 1}

    registry.fault = None
    service.drain()
    counted = replayed([*FEED, *ours], service.settings.interval)
    assert Shelf(service.store).counts() == as_counter(counted.counts)
    assert service.records() == {"counted": len(FEED) + 1}
    eventually(lambda: ingest.get("/readyz").status == 200)
    log = ingest.log.read_text()
    assert "status 503" in log
    assert "hunter2" not in log


def test_check_says_how_many_records_are_read_and_why_not(service, registry):
    views = service.values["input_topics"]

    def found(**changes):
        findings = run_checks(Settings(**service.values | changes))
        return "\n".join(f"{level}: {message}" for level, message in findings)

    report = found()
    assert f"ok: Of the newest 60 records of {views}, 60 are read, 0 skipped and 0 ref" in report
    assert "error" not in report

    report = found(schema_registry=None)
    assert f"error: Of the newest 60 records of {views}, 0 are read" in report
    assert "Pass --schema-registry URL" in report

    service.producer.send(views, json.dumps({"kind": "VIEW"}).encode(), partition=0).get(30)
    report = found(input=MAPPING | {"title": "page.titel"})
    assert f"warning: {views}: 1 refused, as at partition 0, offset" in report
    assert "user or visitor: missing" in report
    assert "page.titel. Check the spelling" in report

    report = found(schema_registry=registry.url)
    assert f"error: The schema registry at {registry.url} answers" in report
    assert "hunter2" not in report
