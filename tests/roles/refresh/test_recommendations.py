import json

from stream.store.lease import read_progress
from tests.feeds import at, event, items, random_feed


def offered(service):
    return {pick["item"] for picks in items(service.recommendations()).values() for pick in picks}


def test_recommendations_equal_replay_and_follow_the_lists_revision(service):
    service.start().send(random_feed(links=60))
    service.assert_equals_replay()
    message = service.recommendations()["user1"]
    assert list(message) == ["user", "window_end", "final", "revision", "items"]
    assert message["items"][0].keys() == {"item", "score", "neighbours"}
    assert message["window_end"] == service.lists()["user1"]["window_end"]
    own = {
        record["item"]
        for record in service.sent
        if record["user"] == "user1" and record["time"] < message["window_end"]
    }
    assert not own & {pick["item"] for pick in message["items"]}


def test_stream_without_items_publishes_no_recommendations(service):
    service.start().send(random_feed())
    service.settle()
    assert service.read(service.settings.recommendations) == []


def test_hidden_item_leaves_every_list_and_comes_back(make_service):
    service = make_service(every="1d", preview=True)
    service.send(random_feed(links=60))
    service.start().settle()
    retracted = min(offered(service))
    assert service.command("hide", "--item", retracted).returncode == 0
    service.settle()
    assert retracted not in offered(service)
    assert service.command("show", "--item", retracted).returncode == 0
    service.settle()
    assert retracted in offered(service)


def test_item_of_the_open_interval_is_in_previews_with_its_title(make_service):
    service = make_service(preview=True).start()
    breaking = {"item": "https://example.org/breaking", "title": "Comet seen"}
    service.send(random_feed() + [event(f"user{n}", 11.95, "tag:1") | breaking for n in range(5)])
    service.settle()
    message = service.recommendations()["user9"]
    assert not message["final"]
    assert message["items"][0].items() >= breaking.items()


def test_forgotten_user_loses_recommendations_and_is_no_longer_named(make_service):
    service = make_service(preview=True, name_sharers=True, every="1d")
    service.send(random_feed(links=60))
    service.start().settle()
    assert json.dumps(service.recommendations()).count('"user3"') > 2
    service.send([{"control": "forget", "user": "user3", "time": at(13)}])
    service.settle()
    assert '"user3"' not in json.dumps(service.recommendations())


def test_lists_are_published_before_recommendations_are_made(service):
    service.start().send(random_feed(links=60))
    service.settle()
    stages = list(read_progress(service.store).last.stages)
    assert stages[-4:] == ["publish", "recommend", "publish items", "view"]
