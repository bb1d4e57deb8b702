"""Live answers over HTTP, with no refresh between a record and its effect."""

import uuid

import pytest

from stream.web import answers
from tests.feeds import at, event
from tests.service import Service
from tests.web.serving import Listening

STORIES = [f"https://example.org/{n}" for n in range(30)]
NOON = 11.5


def read(user, item, minutes=0, **more):
    return event(user, NOON + minutes / 1440, item=item, **more)


@pytest.fixture(scope="module")
def news(servers, tmp_path_factory):
    """Story n has 31 - n readers. Each test has users of its own."""
    places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
    service = Service(name=f"news{uuid.uuid4().hex[:8]}", **places)
    try:
        service.send([read(f"r{r}", s, -n) for n, s in enumerate(STORIES) for r in range(31 - n)])
        listening = Listening(
            service.start("ingest"), tmp_path_factory.mktemp("news") / "log", "serve"
        )
        listening.catch_up()
        yield listening
    finally:
        service.close()


def offered(news, user, query=""):
    reply = news.user(user, f"recommendations?{query}")
    assert reply.status == 200, reply.body
    return [entry["item"] for entry in reply.json["items"]]


def after(news, *records):
    news.service.send(records)
    news.catch_up()


def test_click_takes_its_story_off_the_list_and_into_the_profile(news):
    assert news.user("ann", "recommendations").json["trending"] is True
    first = offered(news, "ann")[0]
    after(news, read("ann", first))
    assert "trending" not in news.user("ann", "recommendations").json
    assert first not in offered(news, "ann", "limit=100")
    assert [s["concept"] for s in news.user("ann", "profile").json["signals"]] == [f"item:{first}"]


def test_not_this_takes_a_story_off_one_users_list_and_counts_nothing(news):
    before = news.get("/api/trending").json["items"]
    after(news, read("bob", STORIES[1], weight=0, concepts=["tag:no"]))
    assert STORIES[1] not in offered(news, "bob", "limit=100")
    assert STORIES[1] in offered(news, "nobody")
    assert news.user("bob", "profile").status == 404
    trending = news.get("/api/trending").json
    assert [(e["item"], e["users"]) for e in trending["items"]] == [
        (e["item"], e["users"]) for e in before
    ]


def test_filters_apply_before_the_cut_on_every_route(news):
    excluded = "&".join(f"exclude={story}%3Futm_source=x" for story in STORIES[:10])
    for route in (
        "users/nobody/recommendations?",
        "trending?",
        f"items/related?item={STORIES[0]}&",
    ):
        items = news.get(f"/api/{route}limit=7&{excluded}").json["items"]
        assert len(items) == 7
        assert not {entry["item"] for entry in items} & set(STORIES[:10])
        young = news.get(f"/api/{route}max_age=270s").json["items"]
        assert {entry["item"] for entry in young} & set(STORIES) >= set(STORIES[1:5])
        assert max(entry["age_seconds"] for entry in young) <= 270
        assert len(news.get(f"/api/{route}max_age={'9' * 400}d").json["items"]) == 20
        for bad in ("limt=3", "limit=0", "max_age=5", "max_age=soon", "with="):
            assert news.get(f"/api/{route}{bad}").status == 422


def test_hidden_item_and_forgotten_user_leave_every_answer(news):
    after(news, read("cy", "secret", title="Mine", concepts=["tag:cys"]), read("di", "retracted"))
    assert {"secret", "retracted"} <= set(offered(news, "nobody", "limit=100"))
    controls = [{"control": "forget", "user": "cy"}, {"control": "hide", "item": "retracted"}]
    after(news, *(control | {"time": at(NOON)} for control in controls))
    routes = ["trending?limit=100", "users/cy/recommendations?limit=100", "users/di/profile"]
    for route in [*routes, f"items/related?limit=100&item={STORIES[0]}"]:
        body = news.get(f"/api/{route}").body.decode()
        assert not [name for name in ("secret", "retracted", "cys", "Mine") if name in body]
    assert news.user("cy", "recommendations").json["trending"] is True
    for route in ("users/cy/profile", "items/related?item=retracted", "items/signal?item=secret"):
        assert news.get(f"/api/{route}").status == 404
    signal = news.get("/api/items/signal?item=retracted").json
    assert (signal["hidden"], signal["reads"]) == (True, [])


def test_story_has_its_reads_over_time(news):
    signal = news.get(f"/api/items/signal?item={STORIES[25]}&step=10m&steps=4").json
    assert (signal["reads"], signal["step_seconds"], signal["hidden"]) == ([0, 6, 0, 0], 600, False)


@pytest.mark.parametrize(
    ("route", "model"),
    [
        ("users/r20/recommendations", answers.Offered),
        ("users/nobody/recommendations", answers.Offered),
        (f"items/related?item={STORIES[0]}", answers.Related),
        (f"items/signal?item={STORIES[0]}", answers.ItemSignal),
        ("trending", answers.Trending),
        ("users/r2/profile", answers.Profile),
        ("users/r2/compare?with=r3", answers.Comparison),
    ],
)
def test_answers_have_exactly_the_fields_that_openapi_describes(news, route, model):
    answer = news.get(f"/api/{route}").json
    assert model.model_validate(answer).model_dump(exclude_unset=True) == answer


def test_requests_are_counted_by_route_and_never_by_user(news):
    news.user("somebody", "recommendations")
    metrics = news.get("/metrics").body.decode()
    assert 'route="recommendations",status="200"' in metrics
    assert "signal_stream_live_lag_seconds{" in metrics
    assert "somebody" not in metrics
