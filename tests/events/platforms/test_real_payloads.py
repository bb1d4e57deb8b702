"""Every JSON Lines sample of what the platforms really send."""

from collections import Counter

import pytest

from stream.events.decode import decode
from stream.events.options import ReadOptions
from stream.events.platforms.dispatch import read_posts
from tests.events.decoded import ARRIVED
from tests.shared import shared_file

# Events, skips and refusals; then concepts, each with the number of events that have it.
SAMPLES = {
    "bluesky/expected_v1": (
        (5, 146, 0),
        {"tag:indierebellion": 1, "item:https://denikn.cz/2113523": 1},
    ),
    "bluesky/golden_v1": ((0, 9, 0), {}),
    "mastodon/statuses_public": (
        (23, 20, 0),
        {
            "tag:thisisahashtag": 1,
            "mention:maeow@meow.woem.cat": 1,
            "item:https://halcy.itch.io/cat-game": 1,
        },
    ),
    "mastodon/statuses_test_server": ((87, 34, 0), {"tag:hoot": 1, "tag:ringtones": 1}),
    "twitter_v1/activity_streams_examples": ((0, 0, 25), {}),
    "twitter_v1/broken_payloads": ((0, 4, 2), {}),
    "twitter_v1/original_format_examples": (
        (13, 12, 0),
        {"tag:hashtag": 2, "tag:quotetweet": 1, "mention:gnip": 1},
    ),
    "twitter_v1/public_api_sample": ((12, 8, 0), {"tag:hashtag": 2, "mention:gnip": 1}),
    "twitter_v1/stocknet_raw_1": ((50, 0, 0), {"stock:aapl": 14, "stock:fb": 8}),
    "twitter_v1/stocknet_raw_2": ((48, 2, 0), {"stock:aapl": 9, "stock:fb": 5}),
    "twitter_v1/stocknet_raw_3": ((48, 2, 0), {"stock:aapl": 14, "stock:fb": 7}),
    "twitter_v1/stocknet_raw_4": ((48, 2, 0), {"stock:aapl": 13, "stock:fb": 10}),
    "twitter_v2/brexit_first50": ((50, 0, 0), {"tag:brexit": 50, "entity:jeremy corbyn": 1}),
    "twitter_v2/cashtags": (
        (1, 0, 0),
        {"stock:amd": 1, "tag:nft": 1, "item:http://go.trade-ideas.com/SHHb": 1},
    ),
    "twitter_v2/edited_after": ((0, 1, 0), {}),
    "twitter_v2/edited_before": ((0, 1, 0), {}),
    "twitter_v2/flat_first30": ((30, 0, 0), {"entity:barack obama": 27, "type:politician": 27}),
    "twitter_v2/geo_tweets": (
        (2, 0, 0),
        {"tag:zostańwdomu": 1, "item:https://www.instagram.com/p/B-7ItQwBJ93/": 1},
    ),
    "twitter_v2/kpop_first50": ((50, 0, 0), {"tag:kpop": 50, "entity:bts": 4}),
    "twitter_v2/many_urls": ((1, 0, 0), {"entity:web design": 1}),
    "twitter_v2/mentions_tweet": ((1, 0, 0), {"mention:naughty_dog": 1, "tag:xbox": 1}),
    "twitter_v2/quoted_edit": ((1, 0, 0), {"mention:wongmjane": 1}),
    "twitter_v2/streaming_output_with_error": (
        (7, 0, 1),
        {"tag:dogsoftwitter": 1, "entity:captain morgan": 1, "entity:lubbock": 1},
    ),
    "twitter_v2/tweets_compliance": ((0, 0, 2), {}),
    "twitter_v2/two_tweets": ((1, 0, 0), {"tag:poiuytrewq": 1}),
    "twitter_v2/users_compliance": ((0, 0, 2), {}),
}


def records(name):
    lines = shared_file(f"data/wire/{name}.jsonl").read_bytes().split(b"\n")
    return [line for line in lines if line.strip()]


def test_every_sample_is_listed():
    folder = shared_file("data/wire")
    assert {f"{path.parent.name}/{path.stem}" for path in folder.glob("*/*.jsonl")} == {*SAMPLES}


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_gives_its_concepts_skips_and_refusals(name):
    outcomes, concepts = SAMPLES[name]
    batch = decode(records(name), ARRIVED)
    assert (len(batch.events), len(batch.skipped), len(batch.rejections)) == outcomes
    found = Counter(batch.events["concepts"].flatten().to_pylist())
    assert {concept: found[concept] for concept in concepts} == concepts


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("twitter_v1/activity_streams_examples", dict.fromkeys(range(25), "Activity Streams")),
        ("twitter_v1/broken_payloads", {1: "Activity Streams", 5: "user: missing"}),
        ("twitter_v2/streaming_output_with_error", {7: "invalid JSON"}),
        ("twitter_v2/tweets_compliance", {0: "--format", 1: "--format"}),
        ("twitter_v2/users_compliance", {0: "--format", 1: "--format"}),
    ],
)
def test_refusals_name_their_cause(name, expected):
    reasons = dict(decode(records(name), ARRIVED).rejections)
    assert reasons.keys() == expected.keys()
    assert all(cause in reasons[row] for row, cause in expected.items())


def test_compliance_results_are_read_once_their_format_is_named():
    users = records("twitter_v2/users_compliance")
    controls = decode(users, ARRIVED, ReadOptions("twitter-user-compliance")).controls
    assert {(each.action, each.user) for each in controls} == {("forget", "1482680858")}
    tweets = records("twitter_v2/tweets_compliance")
    assert decode(tweets, ARRIVED, ReadOptions("twitter-tweet-compliance")).skipped == [0, 1]


def test_edited_tweet_has_the_id_and_time_of_its_first_version():
    for name in "before", "after":
        [post] = read_posts(records(f"twitter_v2/edited_{name}")[0], ARRIVED)
        assert (post.user, post.id, post.time) == ("337119125", "1576994746135764992", 1664819821)
