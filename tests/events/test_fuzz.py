"""Whatever the bytes, decoding never raises and a record's fate is its own."""

import copy
import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.errors import StreamError
from stream.events import columnar
from stream.events.decode import decode, decode_rest
from stream.events.files.chunk import Chunk
from stream.events.files.read import read_file
from stream.events.options import OWN_TOPIC, ReadOptions
from tests.events.decoded import ARRIVED, NOON, NOON_SECONDS, contents
from tests.events.records import STORY, jetstream, status, tweet_v1, tweet_v2
from tests.events.test_mapping import ORDER, READER

EVENT = {"id": "1", "user": "ann", "time": NOON, "concepts": ["tag:ai", "É"], "item": "x"}
OWN = [
    EVENT | {"weight": 2, "title": "News", "handle": "ann", "other": {"a": [1]}},
    {"id": 1, "user": 7, "time": NOON_SECONDS, "concepts": ["a"]},
    {"user": "ann", "time": NOON, "text": f"#ai {STORY}", "control": None},
    {"control": "hide", "item": "x", "time": NOON},
]
FOREIGN = [
    tweet_v1(retweeted_status=tweet_v1(entities={"urls": [{"url": STORY}]})),
    {"statuses": [tweet_v1(edit_history={"initial_tweet_id": "5"})]},
    {"user_delete": {"id": 1, "timestamp_ms": "1738324800000"}},
    {
        "data": [tweet_v2(referenced_tweets=[{"type": "quoted", "id": "5"}])],
        "includes": {"tweets": [tweet_v2(id="5")], "users": [{"id": "id-ann"}]},
    },
    jetstream(facets=[{"index": {"byteStart": 0, "byteEnd": 2}, "features": [{"did": "d"}]}]),
    status(card={"url": STORY}, reblog=status()),
    {"stream": [], "event": "update", "payload": json.dumps(status())},
    ORDER,
]
ODD = [
    *(None, True, 0, -1, 1.5, 2**63, 10**400, 1e308, float("nan"), float("inf"), 20250131),
    *("", " ", "\0", "\ud800", "x" * 3000, "1738324800", "0x10", "١٢", "http://[", "http://a/\0?#"),
    *("2025-01-31", "2025-01-31T12", "2025-02-30T00:00:00Z", "2025-01-31T24:00:00Z", "1/2/25"),
    *("9999-12-31T23:59:59-23:00", "0000-01-01T00:00:00Z", "2025-01-31T12:00:00+24:00"),
    *([], [None], [[]], [{}], {}, {"id": None}, json.loads("[" * 150 + "]" * 150)),
]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + bytes(rng.choices(b'{}[]",:\\\n\r\0\xff 1e', k=2)) + data[at + 1 :]


def mutant(seed, rng):
    record = copy.deepcopy(seed)
    node, key = rng.choice(list(places(record)))
    if (dice := rng.random()) < 0.1:
        del node[key]
    elif dice < 0.8:
        node[key] = rng.choice(ODD)
    data = json.dumps(record).encode()
    return damaged(data, rng) if dice > 0.9 else data


def assert_accounted_for(batch):
    rows = {*batch.events["row"].to_pylist(), *batch.skipped}
    rows |= {each.row for each in (*batch.controls, *batch.rejections)}
    assert rows == set(range(batch.records))
    batch.events.validate(full=True)


@pytest.mark.parametrize("options", [OWN_TOPIC, ReadOptions(), READER])
def test_every_mutant_has_an_outcome_and_what_is_sent_on_decodes_the_same(options):
    rng = random.Random(1)
    records = [mutant(seed, rng) for seed in OWN + FOREIGN for _ in range(400)]
    batch = decode(records, ARRIVED, options)
    assert_accounted_for(batch)
    assert len(batch.events) > 100
    sent = decode([value for _, value in Chunk(records, [], batch).messages()], ARRIVED)
    assert sent.events.drop_columns("row") == batch.events.drop_columns("row")
    assert [control[1:] for control in sent.controls] == [control[1:] for control in batch.controls]


@pytest.mark.parametrize("worth_arrow", [1, 1000])
@pytest.mark.parametrize("seed", OWN)
def test_reading_by_column_equals_reading_one_by_one(seed, worth_arrow, monkeypatch):
    monkeypatch.setattr(columnar, "_WORTH_ARROW", worth_arrow)
    rng = random.Random(2)
    for _ in range(80):
        records = [mutant(seed, rng), json.dumps(seed).encode()][:: rng.choice([1, -1, 2])]
        one_by_one = decode_rest(records, [], ARRIVED, OWN_TOPIC)
        assert contents(decode(records, ARRIVED)) == contents(one_by_one), records


@settings(max_examples=60)
@given(st.lists(st.none() | st.binary() | st.binary().map(lambda data: b"{%s}" % data)))
def test_any_bytes_have_an_outcome(records):
    assert_accounted_for(decode(records, ARRIVED))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(OWN, indent=1),
        "\n".join(map(json.dumps, OWN)),
        "user,time,concepts,weight\nann,31/01/2025,\"['a']\",2\nbob,31 Jan 2025,a;b,1\n",
    ],
    ids=["array", "lines", "table"],
)
def test_damaged_file_is_read_or_refused_with_a_message(text, tmp_path):
    rng, path, read = random.Random(3), tmp_path / "file", 0
    for _ in range(80):
        path.write_bytes(damaged(text.encode(), rng))
        with suppress(StreamError):
            for chunk in read_file(path):
                assert_accounted_for(chunk.batch)
                read += 1
    assert read > 10
