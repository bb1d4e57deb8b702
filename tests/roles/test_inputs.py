import json
from datetime import datetime

from tests.events.records import jetstream, status, tweet_v1, tweet_v2
from tests.feeds import at, event, random_feed

MAPPING = {
    "user": "who.name",
    "time": "at",
    "event_type": "did",
    "weights": {"read": 1, "share": 3},
    "concepts": {"tag": "page.tags"},
}


def foreign(own, did="share"):
    tags = [concept.removeprefix("tag:") for concept in own["concepts"]]
    return {"who": {"name": own["user"]}, "did": did, "page": {"tags": tags}}


def test_mapped_topic_beside_our_own_reaches_the_lists(make_service):
    name = make_service().settings.name
    shop = f"{name}-shop"
    service = make_service(name=name, input_topics=[shop], input=MAPPING)
    # By default the broker would soon delete records with such old timestamps.
    shape = {"num_partitions": 2, "replication_factor": 1, "configs": {"retention.ms": "-1"}}
    service.topics.ask(lambda admin: admin.create_topics({shop: shape}, wait_for_metadata=True))
    ours, theirs = random_feed(100), random_feed(200, seed=2)
    service.start().send(ours)
    records = [*map(foreign, theirs), foreign(theirs[0], "scroll"), {"did": "read"}]
    # None of them has a time but its Kafka timestamp.
    stamps = [datetime.fromisoformat(own["time"]).timestamp() for own in [*theirs, *theirs[:2]]]
    for record, stamp in zip(records, stamps, strict=True):
        service.producer.send(shop, json.dumps(record).encode(), timestamp_ms=int(stamp * 1000))
    service.producer.flush()

    service.assert_equals_replay([*ours, *(own | {"weight": 3} for own in theirs)])
    assert service.records() == {"counted": 300, "skipped": 1, "dead_lettered": 1}
    [letter] = service.read(service.settings.dead_letters)
    assert dict(letter.headers)["reason"].startswith(b"who.name: missing")
    assert len(service.read(shop)) == len(records)


def test_posts_of_every_platform_reach_the_lists_from_the_topic_and_from_send(service, tmp_path):
    posts, expected = [], []
    for day, tag in enumerate(["ai", "jazz", "rain"]):
        page = [tweet_v2(user, [tag], id=str(day), created_at=at(day)) for user in ("bob", "cy")]
        sky = jetstream("di", tags=[tag], createdAt=at(day))
        posts += [
            tweet_v1("ann", [tag], created_at=at(day)),
            {"data": [*page, tweet_v2(tags=[])]},
            *(sky, sky),
            status("ed", [tag], created_at=at(day)),
            status("fay", [tag], created_at=at(day), visibility="direct"),
        ]
        handles = {"id-ann": "ann", "https://example.social/@ed": "ed@example.social"}
        users = [*handles, "id-bob", "id-cy", "did:plc:di"]
        expected += [event(user, day, f"tag:{tag}", handle=handles.get(user)) for user in users]
    service.start().send([*posts[:12], b"\r\n"])
    file = tmp_path / "posts.json"
    file.write_text(json.dumps(posts[12:], indent=1))
    assert "Sent 6 records" in service.command("send", file).stderr

    service.assert_equals_replay(expected)
    assert service.records() == {"counted": 15, "duplicate": 3, "skipped": 5}
    assert len(service.lists()["id-ann"]["similar"]) == 4
