"""X's new names, Jetstream v2, and what each platform says should not be listed."""

import json

import pyarrow as pa
import pytest

from stream.events.platforms.dispatch import Instruction, Post, Skip, read_posts
from stream.pipeline.erasure import Erasures
from tests.events.decoded import ARRIVED, NOON, NOON_SECONDS, batch_of
from tests.events.records import STORY, TWEET_ID, jetstream, jetstream_v2, status, tweet_v2

GIFS = [
    "https://media.tenor.com/AAAAC/cat.gif?hh=498&ww=498",
    "https://static.klipy.com/ii/f8/7d/09/g1.webp",
    "https://giphy.com/gifs/cat-abc",
    "https://example.org/cat.GIF",
]


def read(record):
    [outcome] = read_posts(json.dumps(record).encode(), ARRIVED)
    return outcome


def account(**fields):
    return {"did": "did:plc:ann", "time_us": NOON_SECONDS * 10**6, "kind": "account"} | {
        "account": fields
    }


def test_x_reads_the_same_with_post_for_tweet():
    short = {"urls": [{"url": "https://t.co/a", "expanded_url": STORY, "title": "News"}]}
    entities = {"hashtags": [{"tag": "long"}], "urls": [{"url": "https://t.co/a"}]}
    quote = tweet_v2(
        id=str(int(TWEET_ID) + 10**12),
        entities=short,
        note_tweet={"text": "In full", "entities": entities},
        edit_history_tweet_ids=[TWEET_ID, "2"],
        referenced_tweets=[{"type": "quoted", "id": "5"}],
    )
    page = {"data": [quote], "includes": {"tweets": [tweet_v2("bob", ["quoted"], id="5")]}}
    post = read(json.loads(json.dumps(page).replace("tweet", "post")))
    assert post == read(page)
    assert (post.id, post.concepts) == (TWEET_ID, ("tag:long", "tag:quoted"))
    assert (post.link, post.link_title) == (STORY, "News")


def test_x_reads_the_nulls_that_its_sdk_writes():
    absent = ["note_post", "referenced_posts", "edit_history_post_ids", "context_annotations"]
    post = tweet_v2(username="ann") | dict.fromkeys(absent)
    post["entities"] |= dict.fromkeys(["cashtags", "mentions", "urls"])
    found = read({"data": [post], "includes": {"posts": None, "users": None}, "errors": None})
    assert (found.concepts, found.handle) == (("tag:ai",), "ann")
    assert isinstance(read({"data": None, "includes": None, "errors": None, "meta": {}}), Skip)


@pytest.mark.parametrize(
    "old", [jetstream(), account(active=False, status="deleted"), account(active=True)]
)
def test_jetstream_v2_gives_what_v1_gives(old):
    frame = jetstream_v2(old)
    assert read(frame) == read(frame["payload"]) == read(old)


def test_a_deleted_account_is_forgotten_in_v2():
    frame = jetstream_v2(account(active=False, status="deleted"))
    assert read(frame) == Instruction("forget", NOON_SECONDS, "did:plc:ann")


@pytest.mark.parametrize("status", ["takendown", "suspended", "deactivated", None])
def test_an_inactive_account_is_suspended_until_it_is_active(status):
    assert read(account(active=False, status=status)).control == "suspend"
    assert read(account(active=True)).control == "resume"
    assert isinstance(read(account(active=False, status="throttled")), Skip)


@pytest.mark.parametrize(
    ("actions", "hidden"),
    [
        ("suspend", True),
        ("suspend resume", False),
        ("hide suspend resume", True),
        ("suspend hide show", True),
        ("hide suspend show resume", False),
    ],
)
def test_the_platform_and_the_operator_do_not_undo_each_other(actions, hidden):
    records = [
        {"control": action, "user": "ann", "time": NOON_SECONDS + number}
        for number, action in enumerate(actions.split())
    ]
    erasures = Erasures.from_controls(batch_of(*reversed(records)).controls, 60)
    assert erasures.hides(pa.array(["ann", "bob"])).tolist() == [hidden, False]


def test_notices_of_jetstream_v2_are_skipped():
    kind = "network.bsky.jetstream.subscribeEvents"
    for payload in {"$type": f"{kind}#info", "name": "OutdatedCursor"}, {"$type": f"{kind}#sync"}:
        assert isinstance(read({"$type": "message", "payload": payload}), Skip)
    assert isinstance(read({"$type": "error", "error": "ConsumerTooSlow"}), Skip)


@pytest.mark.parametrize("gif", GIFS)
def test_a_gif_is_no_item_and_gives_way_to_an_article(gif):
    card = {"external": {"uri": gif, "title": "A cat"}}
    assert read(jetstream(embed=card)).link is None
    assert read(status(card={"url": gif})).link is None
    assert read(tweet_v2(entities={"urls": [{"expanded_url": gif}]})).link is None
    assert read({"user": "ann", "time": NOON, "text": f"{gif} {STORY}"}).link == STORY
    post = read(jetstream(embed=card, facets=[{"features": [{"uri": STORY}]}]))
    assert (post.link, post.link_title) == (STORY, None)


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        ({"noindex": True}, Skip),
        ({"suspended": True}, Skip),
        ({"noindex": False, "indexable": False}, Post),
        ({"noindex": None}, Post),
    ],
)
def test_mastodon_accounts_that_opt_out_are_skipped(flags, outcome):
    record = status()
    record["account"] |= flags
    assert isinstance(read(record), outcome)
