import json

import pytest

from stream.events.options import ReadOptions
from stream.events.platforms.dispatch import Instruction, Post, Refusal, Skip, event_of, read_posts
from tests.events.decoded import ARRIVED, NOON, NOON_SECONDS, batch_of, only_event, reason
from tests.events.records import STORY, TWEET_ID, jetstream, status, tweet_v1, tweet_v2

LATER = "2025-01-31T12:20:00Z"


def read(record, **options):
    [outcome] = read_posts(json.dumps(record).encode(), ARRIVED, ReadOptions(**options))
    return outcome


def test_tweet_gives_its_long_text_and_its_first_article():
    urls = [
        {"expanded_url": "https://twitter.com/bob/status/1"},
        {
            "expanded_url": "https://example.com/short",
            "unwound": {"url": f"{STORY}?utm_source=x", "title": "News", "description": "More"},
        },
    ]
    entities = {"symbols": [{"text": "ACME"}], "user_mentions": [{"screen_name": "Bob"}]}
    long = {"full_text": "Q&amp;A in full", "entities": entities | {"urls": urls}}
    concepts = ("stock:acme", "mention:bob")
    assert read(tweet_v1(extended_tweet=long)) == Post(
        "id-ann",
        NOON_SECONDS,
        TWEET_ID,
        "Q&A in full",
        concepts,
        STORY,
        "News",
        "More",
        "ann",
        "en",
    )


def test_long_v2_tweet_gives_its_note_and_the_platforms_annotations():
    note = {"text": "All", "entities": {"cashtags": [{"tag": "ACME"}], "urls": [{"url": STORY}]}}
    context = [{"domain": {"name": "Brand"}, "entity": {"name": "Acme"}}]
    entities = {"annotations": [{"type": "Place", "normalized_text": "Oslo"}]}
    post = read({"data": tweet_v2(note_tweet=note, context_annotations=context, entities=entities)})
    assert (post.text, post.link) == ("All", STORY)
    assert post.concepts == ("stock:acme", "entity:acme", "type:brand", "entity:oslo", "type:place")


def test_v2_tweet_with_default_fields_is_read_from_its_text_and_id():
    post = read({"data": {"id": TWEET_ID, "author_id": "1", "text": "#AI https://t.co/x"}})
    assert (post.time, post.concepts, post.link) == (NOON_SECONDS, ("tag:ai",), None)
    assert "expansions=author_id" in read({"data": {"id": TWEET_ID, "text": "#AI"}}).reason


def referring(how, protected=False):
    """Ann's post that passes on or quotes Bob's post about jazz, in each format that has it."""
    bob = {"id": "id-bob", "username": "bob", "screen_name": "bob", "protected": protected}
    other = tweet_v2("bob", ["jazz"], id="5")
    toot = status("bob", ["jazz"], visibility="private" if protected else "public")
    return [
        tweet_v1(**{f"{how}_status": tweet_v1("bob", ["jazz"]) | {"user": bob}}),
        {
            "data": tweet_v2(referenced_tweets=[{"type": how, "id": "5"}]),
            "includes": {"tweets": [other], "users": [bob]},
        },
        tweet_v2(referenced_tweets=[other | {"type": how, "author": bob}]),
        status(**{"quote": {"quoted_status": toot}} if how == "quoted" else {"reblog": toot}),
    ]


def test_retweet_and_boost_count_for_whoever_passed_the_post_on():
    posts = [read(record) for record in referring("retweeted")]
    assert [post.concepts for post in posts] == [("mention:bob", "tag:jazz")] * 3 + [("tag:jazz",)]
    assert all(post.user.endswith("ann") and not post.own_text for post in posts)


@pytest.mark.parametrize("record", referring("quoted"))
def test_quote_is_also_about_what_it_quotes(record):
    assert (read(record).concepts, read(record).own_text) == (("tag:ai", "tag:jazz"), True)


@pytest.mark.parametrize("record", referring("quoted", protected=True))
def test_private_post_adds_nothing_to_a_quote(record):
    assert read(record).concepts == ("tag:ai",)


@pytest.mark.parametrize(
    "record",
    [
        *referring("retweeted", protected=True),
        tweet_v1() | {"user": {"id": 1, "protected": True}},
        {"data": tweet_v2(), "includes": {"users": [{"id": "id-ann", "protected": True}]}},
        status(visibility="private"),
        status(visibility="direct"),
        status(account=status()["account"] | {"discoverable": False}),
        {"direct_message": {"text": "#secret"}},
        {"limit": {"track": 5}},
        {"meta": {"result_count": 0}},
        {"data": {"delete": {"tweet": {"id": "1"}, "event_at": NOON}}},
        {"stream": ["public"], "event": "delete", "payload": "1"},
        jetstream() | {"commit": {"collection": "app.bsky.feed.repost", "operation": "create"}},
        jetstream() | {"kind": "account", "commit": None, "account": {"status": "deactivated"}},
    ],
)
def test_private_posts_and_notices_are_skipped(record):
    assert isinstance(read(record), Skip)


@pytest.mark.parametrize(
    ("original", "edit"),
    [
        (
            tweet_v1(),
            tweet_v1(id_str="9", created_at=LATER, edit_history={"initial_tweet_id": TWEET_ID}),
        ),
        (tweet_v2(), tweet_v2(id="9", created_at=LATER, edit_history_tweet_ids=[TWEET_ID, "9"])),
        (jetstream(), jetstream(text="new") | {"time_us": (NOON_SECONDS + 9999) * 10**6}),
        (
            status(),
            {
                "stream": [],
                "event": "status.update",
                "payload": json.dumps(status(edited_at=LATER)),
            },
        ),
    ],
)
def test_edit_has_the_id_and_the_time_of_its_original(original, edit):
    assert only_event(edit) == only_event(original)
    assert only_event(edit)["id"] != 0


@pytest.mark.parametrize(
    "record",
    [
        {"user_delete": {"id": "did:plc:ann", "timestamp_ms": f"{NOON_SECONDS + 1}000"}},
        {"data": {"user_delete": {"user": {"id": "did:plc:ann"}, "event_at": NOON_SECONDS + 1}}},
        jetstream() | {"kind": "account", "commit": None, "account": {"status": "deleted"}},
    ],
)
def test_deleted_account_is_forgotten(record):
    assert read(record) == Instruction("forget", NOON_SECONDS + 1, "did:plc:ann")


def test_compliance_result_needs_its_format_named():
    record = {"id": "7", "action": "delete", "created_at": "2010-01-01T00:00:00Z", "reason": "x"}
    assert "--format" in read(record).reason
    assert isinstance(read(record, format="twitter-tweet-compliance"), Skip)
    assert read(record, format="twitter-user-compliance") == Instruction("forget", ARRIVED, "7")


def test_named_format_is_insisted_on():
    assert read(status(), format="bluesky") == Refusal("did: missing")


def test_bluesky_post_gives_the_handle_in_its_text_and_the_card_of_its_link():
    facets = [
        {"index": {"byteStart": 3, "byteEnd": 16}, "features": [{"did": "did:plc:bob"}]},
        {"index": {"byteStart": 0, "byteEnd": 2}, "features": [{"did": "did:plc:cy"}]},
        {"features": [{"tag": "$ACME"}, {"uri": "https://example.com/other"}]},
    ]
    embed = {"media": {"external": {"uri": STORY, "title": "News"}}}
    post = read(jetstream(text="é @bob.example. ", facets=facets, embed=embed, langs=["fr"]))
    assert post.concepts == ("tag:ai", "mention:bob.example.", "mention:did:plc:cy", "stock:acme")
    assert (post.link, post.link_title, post.language) == (STORY, "News", "fr")


def test_bluesky_post_dated_ahead_counts_when_it_was_seen():
    assert read(jetstream(createdAt="2099-01-01T00:00:00Z")).time == NOON_SECONDS + 1


def test_mastodon_status_gives_plain_text_full_handles_and_a_link_before_its_card_exists():
    content = (
        '<p class="quote-inline">RE: <a href="https://example.social/@cy/2">quoted</a></p>'
        '<p><a class="mention" href="https://example.social/@bob">@bob</a> $ACME</p>'
        f'<p>a &lt; b<br><a href="{STORY}?a=1&amp;fbclid=2">here</a></p>'
    )
    post = read(status(content=content, mentions=[status("bob")["account"]]))
    assert (post.user, post.handle) == ("https://example.social/@ann", "ann@example.social")
    assert (post.text, post.link) == ("@bob $ACME\na < b\nhere", f"{STORY}?a=1")
    assert post.concepts == ("tag:ai", "mention:bob@example.social", "stock:acme")


def test_text_gives_concepts_only_where_none_are_listed():
    plain = {"user": "ann", "time": NOON, "text": f"#AI #ai {STORY}"}
    assert only_event(plain)["concepts"] == ["tag:ai", f"item:{STORY}"]
    assert only_event(plain | {"concepts": ["x"]})["concepts"] == ["x"]


def test_each_post_of_a_page_has_its_own_outcome():
    page = [tweet_v2(), tweet_v2(tags=[]), tweet_v2(id="x"), tweet_v2(tags=[]), tweet_v2("bob")]
    batch = batch_of(b"", {"data": page})
    assert batch.events.select(["row", "user"]).to_pydict() == {
        "row": [1, 1],
        "user": ["id-ann", "id-bob"],
    }
    assert batch.skipped == [0, 1, 1]
    assert batch.rejections == [(1, "post 3 of the page: id: should be the digits of a tweet's id")]


def test_activity_streams_is_refused_by_name():
    assert "Activity Streams" in reason({"actor": {}, "postedTime": NOON, "verb": "post"})


def test_event_of_a_post_stays_within_the_limits():
    post = read(tweet_v1(tags=["x" * 300, *map(str, range(990))]))
    event = only_event(event_of(post, ["y" * 300, *["entity:oslo"] * 50]))
    assert event["concepts"][989:] == ["tag:989", *["entity:oslo"] * 10, "Handle:ann"]


@pytest.mark.parametrize(
    "record",
    [
        {"event": "favorite", "created_at": NOON, "source": {"id": 1}, "target": {"id": 2}},
        {"friends_str": ["1"]},
        {"id": "1", "unread": True, "accounts": [], "last_status": status(visibility="direct")},
        {"id_str": "1", "created_at": NOON, "text": "#secret", "sender_id": 1, "recipient_id": 2},
        {"data": {"id": "4f1", "liked_tweet_id": TWEET_ID, "tweet_author_id": "2"}},
        {"data": [{"id": "1", "text": "#secret", "event_type": "MessageCreate"}]},
        {"type": "mention", "account": status()["account"], "status": status(visibility="direct")},
    ],
)
def test_likes_and_direct_messages_are_skipped_and_not_dead_lettered(record):
    assert isinstance(read(record), Skip)
