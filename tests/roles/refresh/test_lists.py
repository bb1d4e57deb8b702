from stream.monitoring.metrics import METRICS
from tests.feeds import at, event, random_feed


def test_fast_search_equals_replay_and_exports_its_recall(make_service):
    service = make_service(search="fast").start()
    service.send(random_feed(users=60, links=20))
    service.assert_equals_replay()
    [metric] = [metric for metric in METRICS if metric.name == "search_recall"]
    assert metric.read(service.progress.last) == 1


def test_hidden_tag_leaves_a_final_list_although_the_preview_has_moved_past_it(make_service):
    def reasons():
        return service.lists()["ann"]["similar"][0]["because"]

    service = make_service(preview=True, intervals=3).start()
    feed = [(0, "tag:old"), (1, "tag:a"), (2, "tag:a"), (3.5, "tag:a")]
    service.send([event(user, day, tag) for day, tag in feed for user in ("ann", "bob")] * 10)
    service.settle()
    assert reasons() == ["tag:a", "tag:old"]
    service.send([{"control": "hide", "item": "tag:old", "time": at(3.6)}])
    service.settle()
    assert reasons() == ["tag:a"]
