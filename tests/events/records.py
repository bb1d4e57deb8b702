"""Made-up records in each platform's format."""

from datetime import UTC, datetime

from tests.events.decoded import NOON, NOON_SECONDS

STORY = "https://example.org/story"
TWEET_ID = str((NOON_SECONDS * 1000 - 1_288_834_974_657) << 22)


def tweet_v1(user="ann", tags=("AI",), **more):
    return {
        "id_str": TWEET_ID,
        "created_at": "Fri Jan 31 12:00:00 +0000 2025",
        "user": {"id_str": f"id-{user}", "screen_name": user},
        "text": "Q&amp;A",
        "lang": "en",
        "entities": {"hashtags": [{"text": tag} for tag in tags]},
    } | more


def tweet_v2(user="ann", tags=("AI",), **more):
    return {
        "id": TWEET_ID,
        "created_at": NOON,
        "author_id": f"id-{user}",
        "text": "Q&amp;A",
        "entities": {"hashtags": [{"tag": tag} for tag in tags]},
    } | more


def jetstream(user="ann", **record):
    return {
        "did": f"did:plc:{user}",
        "time_us": (NOON_SECONDS + 1) * 10**6,
        "kind": "commit",
        "commit": {
            "operation": "create",
            "collection": "app.bsky.feed.post",
            "rkey": "3k",
            "record": {"text": "", "createdAt": NOON, "tags": ["AI"]} | record,
        },
    }


def status(user="ann", tags=("AI",), **more):
    return {
        "uri": f"https://example.social/{user}/1",
        "created_at": NOON,
        "visibility": "public",
        "account": {"url": f"https://example.social/@{user}", "acct": user},
        "content": "<p>Q&amp;A</p>",
        "tags": [{"name": tag} for tag in tags],
    } | more


def jetstream_v2(old):
    """A message of Jetstream v1 as v2 frames it."""
    seen = datetime.fromtimestamp(old["time_us"] / 1e6, UTC).isoformat()
    kind = f"network.bsky.jetstream.subscribeEvents#{old['kind']}"
    event = old.get("commit") or {old["kind"]: old[old["kind"]]}
    payload = {"$type": kind, "seq": 1, "did": old["did"], "time": seen} | event
    return {"$type": "message", "payload": payload}
