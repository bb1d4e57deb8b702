from tests.feeds import at, event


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
