"""While no refresh can run, controls still reach the topics and the API."""

from stream.store.view import read_entries
from stream.timeline import schedule
from tests.feeds import at, event, random_feed
from tests.web.serving import Listening

STORY = "https://example.org/story"


def test_api_serves_the_redacted_lists_while_publishing_waits(make_service, tmp_path):
    service = make_service(intervals=8, name_sharers=True, top_items=200)
    talk = [event(user, 9.5, "mention:third", weight=50) for user in ("user1", "user2")]
    talk += [event("user3", 10.5, item=STORY, title="A secret", handle="Third")]
    talk += [event("user4", 10.5, "tag:1", item=STORY, handle="Fourth")]
    talk += [event("user5", 10.5, "tag:1", item="other", title="Public", handle="Fifth")]
    talk += [event("user3", 10.5, item="only-theirs")]
    service.send([*random_feed(), *talk, event("user6", 10.5, "tag:1", item="retracted")])
    service.start().settle()
    service.stop("refresh")
    service.start("refresh", intervals=16)
    serve = Listening(service, tmp_path / "log", "serve")
    service.until(lambda: "--accept-gap" in (service.progress.held_back or ""))

    def published():
        return repr([service.lists(), service.recommendations()])

    erased = ("user3", "mention:third", "A secret", "retracted", "only-theirs")
    assert [text for text in erased if text not in published()] == []
    service.send(
        [
            {"control": "hide", "item": "unknown", "time": at(12)},
            {"control": "hide", "item": "retracted", "time": at(12)},
            {"control": "hide", "user": "user4", "time": at(12)},
            {"control": "forget", "user": "user3", "time": at(12)},
        ]
    )

    def all_gone():
        assert serve.user("user1", "similar").status == 200
        left = published()
        return not any(text in left for text in erased)

    service.until(all_gone)
    service.until(lambda: service.view_equals_topics(["user3"]))
    assert [text for text in (STORY, "Public") if text not in published()] == []
    assert serve.user("user3", "similar").status == 404
    assert b"user4" not in serve.user("user1", "similar").body
    assert serve.user("user4", "similar").status == 200
    found = serve.get("/api/handles?user=user3&user=user4&user=user5").json
    assert [one["handle"] for one in found] == [None, None, "Fifth"]
    assert "--accept-gap" in service.progress.held_back


def test_user_who_came_back_after_a_forget_keeps_a_list_while_publishing_waits(make_service):
    service = make_service(intervals=8)
    service.send([*random_feed(), {"control": "forget", "user": "user3", "time": at(6)}])
    service.start().settle()
    service.stop("refresh")
    before, revision = service.lists(), service.progress.revision
    service.start("refresh", intervals=16)
    service.until(lambda: service.progress.revision > revision and service.progress.erased)
    assert "user3" in before
    assert service.lists() == before

    service.send([{"control": "forget", "user": "user4", "time": at(12)}])
    service.until(lambda: "user4" not in repr(service.lists()))
    assert "user3" in service.lists()


def test_erasure_does_not_wait_for_the_backlog_of_another_topic(make_service, monkeypatch):
    monkeypatch.setattr(schedule, "_BACKLOG_PATIENCE", 0.5)
    theirs, service = make_service(), make_service()
    theirs.send([event("ann", 11, "tag:1")])
    service.send(random_feed(links=40))
    service.start().settle()
    service.stop("refresh")
    service.send([{"control": "forget", "user": "user3", "time": at(12)}])

    def published():
        return repr([service.lists(), service.recommendations()])

    item = service.recommendations()["user1"]["items"][0]["item"]
    # No copy of ingest reads that topic, as if its schema registry were away.
    service.start("refresh", input_topics=theirs.settings.events)
    service.until(lambda: "user3" not in published(), 30)
    service.send_catalogue([{"item": item, "withdrawn": True}])
    service.until(lambda: repr(item) not in published(), 30)
    service.until(lambda: service.view_equals_topics(["user3"]))
    assert len(service.lists()) == 14
    assert "backlog" in service.progress.held_back


def test_view_from_a_backup_is_replaced_before_the_backlog_is_read(service):
    service.start().send(random_feed())
    service.settle()
    service.stop("refresh")
    with service.store.redis() as redis:
        backup = {key: redis.dump(key) for key in redis.keys(f"{service.settings.name}:*")}
        service.start("refresh").send([{"control": "forget", "user": "user3", "time": at(12)}])
        service.settle()
        service.stop()
        redis.delete(*redis.keys(f"{service.settings.name}:*"))
        for key, dump in backup.items():
            if dump:
                redis.restore(key, 0, dump)
    assert read_entries(service.store, "similar", ["user3"])
    service.start("refresh").until(lambda: service.view_equals_topics(["user3"]), 30)
