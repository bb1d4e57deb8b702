"""`enrich` on real Kafka with the real models, and a news site on loopback."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

from stream.broker.catalogue.follower import CatalogueFollower
from stream.roles.enrich import enrich
from stream.roles.supervisor import keep_running
from tests.extract.models import extractor
from tests.extract.site import STORIES, Site, article, meta
from tests.feeds import FIRST_DAY, START, as_counter, at, encoded, replayed
from tests.service import command, eventually


@pytest.fixture
def site():
    with closing(Site()) as opened:
        yield opened


@pytest.fixture
def service(make_service):
    service = make_service(fetch_private="127.0.0.1", fetch_timeout="2m", partitions=1, threads=1)
    service.topics.create_missing([service.settings.posts])
    return service


@contextmanager
def enriching(service):
    # Nothing listens on this socket: enrich has no need of Redis.
    settings = type(service.settings)(**service.values | {"redis": "unix:///no/redis"})
    stop, role = threading.Event(), partial(enrich, extractor=extractor())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(keep_running, role, settings, stop)
        try:
            yield
        finally:
            stop.set()
            running.result()


def post(user, text, day=0.5):
    return {"user": user, "time": at(day), "text": text}


def send_posts(service, *records):
    for value in encoded(records):
        service.producer.send(service.settings.posts, value).get(30)


def await_events(service, number):
    topic = service.settings.events
    eventually(lambda: sum(end.offset for end in service.topics.ends(topic).values()) >= number)
    return [json.loads(record.value) for record in service.read(topic)]


def committed(service):
    group = f"{service.settings.name}.enrich"
    offsets = service.topics.ask(lambda admin: admin.list_group_offsets(group))[group]
    return sum(each.offset for each in offsets.values())


def test_a_linked_article_reaches_a_list(service, site):
    site.pages["/copy"] = site.pages["/comet"]
    links = {"ann": "comet", "bob": "copy", "cy": "final"}
    send_posts(service, *(post(user, f"{site.url}/{page}") for user, page in links.items()))
    service.start(preview=True)
    with enriching(service):
        await_events(service, 3)
    service.settle()
    # cy's article shares only types of entity with the others, and those are not compared.
    [bob] = service.lists()["ann"]["similar"]
    assert (bob["user"], bob["score"]) == ("bob", 1)
    assert bob["because"][0] == "entity:mara quillon"


def test_controls_pass_through_and_bad_posts_are_dead_lettered(service):
    account = {"did": "did:plc:gone", "time_us": 1_735_700_000_000_000, "kind": "account"}
    deleted = account | {"account": {"active": False, "status": "deleted"}}
    send_posts(service, b"{broken", account, post("bob", "ok"), deleted, post("ann", "#comets"))
    with enriching(service):
        control, event = await_events(service, 2)
        eventually(lambda: committed(service) == 5)
    assert control == {"control": "forget", "time": 1_735_700_000, "user": "did:plc:gone"}
    assert (event["user"], event["concepts"][0]) == ("ann", "tag:comets")
    [letter] = service.read(service.settings.dead_letters)
    assert letter.value == b"{broken"
    assert dict(letter.headers)["topic"].decode() == service.settings.posts


def test_a_slow_site_holds_up_no_other_post_and_a_kill_counts_each_once(service, site):
    site.held.add("/final")
    twin = post("bob", f"{site.url}/comet")
    send_posts(service, post("cy", "#first"), post("ann", f"{site.url}/final"), twin, twin)
    service.start("ingest")
    process = service.spawn("enrich")
    assert [event["user"] for event in await_events(service, 3)] == ["cy", "bob", "bob"]
    eventually(lambda: committed(service) == 1)
    process.kill()

    site.release.set()
    with enriching(service):
        await_events(service, 6)
        eventually(lambda: committed(service) == 4)
    service.drain()
    assert service.records() == {"counted": 4, "duplicate": 2}
    counts = as_counter(replayed(await_events(service, 6)).counts)
    assert counts["bob", "entity:mara quillon", FIRST_DAY] == 6
    assert counts["ann", "entity:tobin ashgrove", FIRST_DAY] == 2


def test_a_file_is_enriched_with_no_servers_and_bad_lines_are_named(site, tmp_path):
    path = tmp_path / "posts.jsonl"
    posts = [post("ann", f"I love Lisbon. {site.url}/comet"), b"{broken", post("bob", "ok")]
    path.write_bytes(b"\n".join(encoded(posts)))
    ended = command("enrich", path)
    [event] = map(json.loads, ended.stdout.splitlines())
    assert event["concepts"][0] == "pro:Lisbon"
    assert f"{path}, line 2: invalid JSON" in ended.stderr
    assert "Links: 1 not a public address." in ended.stderr
    assert site.requests == []


def test_without_the_extra_the_command_says_how_to_install_it():
    script = "import sys; sys.modules['onnxruntime'] = None; from stream.cli import main; main()"
    arguments = [sys.executable, "-c", script, "enrich", "posts.jsonl"]
    ended = subprocess.run(arguments, capture_output=True, text=True)
    assert ended.stderr.strip().endswith("pip install 'signal-stream[enrich]'")
    assert "Traceback" not in ended.stderr


def test_what_a_page_says_of_itself_reaches_the_catalogue(service, site):
    head = meta("article:section", "Science") + meta("article:published_time", at(0))
    site.pages["/comet"] = article(*STORIES["comet"], head=head)
    service.topics.create_missing([service.settings.articles])
    send_posts(service, post("ann", f"{site.url}/comet") | {"title": "Ann's own words"})
    with enriching(service):
        await_events(service, 1)
    with closing(CatalogueFollower(service.topics)) as follower:
        follower.catch_up()
        [row] = follower.table.to_pylist()
    assert (row["item"], row["title"]) == (f"{site.url}/comet", STORIES["comet"][0])
    assert (row["published"], row["extracted"]) == (START, True)
    assert {"section:science", "entity:mara quillon"} < set(row["concepts"])
