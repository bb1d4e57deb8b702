"""The overview and the dead letters in Chromium, left open while things go wrong."""

import json
import re
import time
import uuid
from contextlib import closing, contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from stream.local.redis import RedisServer
from tests.feeds import event, random_feed
from tests.service import Service
from tests.web.serving import Listening, card


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def serve(servers, redis, tmp_path_factory):
    """The roles apart, on a Redis of their own. Each test leaves them running."""
    places = {"kafka": servers.kafka.address, "redis": redis.url}
    timing = {"lease": "2s", "every": "1h", "preview": True}
    with closing(Service(name=f"t{uuid.uuid4().hex[:8]}", **timing, **places)) as service:
        service.start().send(random_feed(1234, first_day=300))
        listening = Listening(service, tmp_path_factory.mktemp("serve") / "log", "serve")
        service.settle()
        listening.catch_up()
        yield listening


@contextmanager
def frozen(server):
    process = psutil.Process(server.pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_times_are_by_the_servers_clock_and_counts_are_exact(page, serve):
    page.clock.install(time=time.time() + 5 * 86_400)
    page.goto(serve.url)
    expect(page.locator(".tiles")).to_contain_text(re.compile(r"Last refresh[\dm ]+s ago"))
    expect(card(page, "Records")).to_contain_text("counted1,234")
    at = time.gmtime(serve.service.progress.next_refresh_at)
    expect(card(page, "Next close")).to_contain_text(time.strftime("preview%F %T UTC, in 5", at))
    expect(card(page, "Trending concepts")).to_contain_text(re.compile(r"as of [\d :-]+ UTC"))


def test_open_screen_shows_letters_as_they_come_and_no_reason_hides_another(page, serve):
    page.goto(f"{serve.url}/#/dead-letters")
    expect(page.get_by_text("No dead letters")).to_be_visible()
    serve.service.send([json.dumps(["start", "x" * 900, "finish"]).encode()], partition=0)
    serve.service.send([b"{ noise"] * 130, partition=0)
    reasons = card(page, "Reasons")
    expect(reasons).to_contain_text("All reasons131invalid JSON130")
    expect(page.locator("code.record")).to_have_count(25)
    newest = page.locator(".rows p").all_inner_texts()
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="Newest")).to_be_visible()
    assert len({*newest, *page.locator(".rows p").all_inner_texts()}) == 50

    reasons.get_by_role("link").last.click()
    expect(page.locator("code.record")).to_have_text(re.compile(r'^\["start", "x+…$'))
    expect(page.locator("main")).to_contain_text("The start of 923 bytes")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator("code.record")).to_contain_text('"finish"]')


def test_events_older_than_the_window_need_attention(page, serve):
    page.goto(serve.url)
    serve.service.send([event("ann", 0, "tag:old")] * 3)
    expect(page.locator(".health")).to_contain_text("Needs attention3 events are older than the")
    expect(page.locator(".health code")).to_have_text("signal-stream reset --events")
    serve.service.send([event("ann", 311, "tag:new")] * 30)
    expect(page.locator("h1")).to_have_text("Healthy")


def test_stopped_ingest_is_named_by_the_page_the_command_and_the_metrics(page, serve):
    page.goto(serve.url)
    serve.service.stop("ingest")
    serve.service.send([event("ann", 311, "tag:new")] * 20)
    expect(page.locator(".health")).to_contain_text("Not healthyNo copy of ingest has read the")
    expect(page.locator(".health")).to_contain_text("20 offsets wait")
    expect(page.locator(".tile", has_text="Next close")).to_contain_text("stopped")
    expect(card(page, "Next close")).to_contain_text("Waiting foringest, which is not reading")
    assert "No copy of ingest" in serve.service.command("status").stdout
    assert re.search(rb'problem{kind="ingest_stopped".*} 1', serve.get("/metrics").body)
    serve.service.start("ingest")
    expect(page.locator("h1")).to_have_text("Healthy")


def test_frozen_redis_is_named_at_once_and_dead_letters_do_without_it(page, serve, redis):
    serve.service.send([b"{ broken"])
    serve.service.drain()
    page.goto(serve.url)
    expect(page.locator(".tile").first).to_be_visible()
    with frozen(redis):
        # Well before any request for the trends gives up.
        expect(page.locator(".health")).to_contain_text("does not answer", timeout=10_000)
        expect(page.locator(".health")).to_contain_text("Not healthyRedis at")
        expect(page.locator(".tile")).to_have_count(0)
        page.get_by_role("link", name="Dead letters").click()
        expect(card(page, "Reasons")).to_contain_text("invalid JSON")
        expect(page.get_by_role("alert")).to_contain_text("Redis at")
        expect(page.locator("main")).to_contain_text("{ broken")


def test_kafka_outage_is_not_blamed_on_refresh(page, serve, servers):
    serve.service.stop("refresh")
    with frozen(servers.kafka):
        page.goto(serve.url)
        expect(page.locator(".health li")).to_have_text([re.compile("Kafka at .* not answer")])
        expect(card(page, "Next close")).to_contain_text("Waiting forKafka to answer")
    serve.service.start("refresh")
