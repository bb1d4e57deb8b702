import json

import numpy as np
import pytest

from stream.events.batch import DecodedControl
from stream.events.decode import decode
from stream.events.limits import MAX_RECORD_BYTES
from tests.events.decoded import (
    ARRIVED,
    NOON,
    NOON_SECONDS,
    batch_of,
    is_skipped,
    only_event,
    reason,
)

EVENT = {"user": "ann", "time": NOON, "concepts": ["tag:ai"]}


def test_concepts_are_normalised_and_users_and_items_are_kept_as_written():
    concepts = [" Tag:AI\x1f", "tag:Straße", "tag:\uff21\u0301", " ", "tag:ai"]
    event = only_event(EVENT | {"user": " Ann", "concepts": concepts, "item": "X y", "weight": 3.0})
    assert event == {
        "row": 0,
        "user": " Ann",
        "id": 0,
        "time": NOON_SECONDS,
        "weight": 3,
        "concepts": ["tag:ai", "tag:strasse", "tag:á", "tag:ai", "item:X y"],
    }


@pytest.mark.parametrize("number", [7, 2**63 + 1, 10**40])
def test_integer_of_any_size_is_the_same_user_and_id_as_its_digits(number):
    text = only_event(EVENT | {"user": str(number), "id": str(number)})
    assert only_event(EVENT | {"user": number, "id": number}) == text
    assert text["id"] not in (0, only_event(EVENT | {"id": number})["id"])


@pytest.mark.parametrize(
    "time",
    [
        "2025-01-31T13:00:00+01:00",
        "2025-01-31 12:00:00",
        "2025-01-31t12:00:00.000000000z",
        NOON_SECONDS,
        NOON_SECONDS * 1000,
        float(NOON_SECONDS),
        str(NOON_SECONDS),
    ],
)
def test_time_is_rfc_3339_or_unix(time):
    assert only_event(EVENT | {"time": time})["time"] == NOON_SECONDS


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"user": None}, "user: should be text or an integer"),
        ({"user": 1.5}, "user: should be text or an integer"),
        ({"user": True}, "user: should be text or an integer"),
        ({"user": ""}, "user: empty"),
        ({"user": "é" * 257}, "user: over 256 characters"),
        ({"id": "x" * 257}, "id: over 256 characters"),
        ({"item": "x" * 2049}, "item: over 2,048 characters"),
        ({"concepts": "tag:ai"}, "concepts: should be a valid list"),
        ({"concepts": ["a", None]}, "concepts[1]: should be a valid string"),
        ({"concepts": ["a"] * 1001}, "concepts: over 1,000"),
        ({"concepts": ["a", "é" * 257]}, "concepts: one is over 256"),
        *[({"weight": bad}, "weight: should be a") for bad in (-1, 1001, 1.5, "2", True, np.nan)],
        *[({"time": bad}, "time: should be RFC") for bad in (None, True, "31 Jan 2025", 1e16)],
        *[({"time": bad}, "time: could be a date") for bad in ("20250131", 20250131, "45688")],
        ({"time": -1}, "time: before 1970"),
        ({"time": ARRIVED + 301}, "time: over 5 minutes in the future"),
        ({"control": "erase"}, "control: should be 'forget'"),
        ({"control": "forget", "item": "x"}, "forget takes a user and no item"),
        ({"control": "hide", "item": "x"}, "hide takes either a user or an item"),
        ({"control": "hide", "user": "x" * 257}, "user: over 256"),
    ],
)
def test_bad_field_is_rejected_with_its_name(change, expected):
    assert reason(EVENT | change).startswith(expected)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (None, "empty"),
        (b"null", "should be a JSON object"),
        (b'{"user": "ann", "time": ', "invalid JSON"),
        (b'{"user": "\xff", "time": 1}', "not UTF-8"),
        (b'{"user": "\\ud800", "time": 1}', "invalid JSON"),
        (b'{"time": 1, "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
        (b'{"time": 1}', "user: missing"),
        (b'{"user": "ann", "time": 1, "x": "%s"}' % (b"x" * MAX_RECORD_BYTES), "over 1,048,576"),
    ],
    ids=range(8),
)
def test_bad_record_is_rejected_and_its_neighbours_are_not(record, expected):
    batch = batch_of(EVENT, record, EVENT)
    assert batch.events["row"].to_pylist() == [0, 2]
    [(row, why)] = batch.rejections
    assert row == 1
    assert expected in why


def test_records_at_the_limits_are_taken_and_fit_the_store():
    concepts = ["😀" * 256] * 1000
    fields = {"user": "😀" * 256, "item": "😀" * 2048, "title": "😀" * 999, "handle": "😀" * 999}
    record = json.dumps(EVENT | fields | {"concepts": concepts}, ensure_ascii=False).encode()
    event = only_event(record)
    assert len(event["concepts"]) == 1003
    assert max(len((event["user"] + name).encode()) for name in event["concepts"]) < 65_000


def test_no_record_smuggles_an_event_or_swallows_another():
    whole = json.dumps(EVENT).encode()
    opening, closing = whole[:-1] + b', "x": [{}', b"{}]}"
    in_text = whole[:-1] + b', "x": "}', b'{"}'
    for first, last in (opening, closing), in_text:
        # As many documents as records, and enough of them to be parsed at once.
        batch = batch_of(*[whole] * 1000, whole + b"\n" + whole, first, last)
        assert len(batch.events) == 1000
        assert [row for row, _ in batch.rejections] == [1000, 1001, 1002]
    assert len(batch_of(*[whole] * 1000, whole + whole).events) == 1000


def test_reason_quotes_nothing_private():
    for change in {"time": "secret"}, {"concepts": [["secret"]]}, {"control": "secret"}:
        assert "secret" not in reason(EVENT | change).lower()


def test_controls_keep_their_rows_and_may_be_dated_ahead():
    batch = batch_of(
        {"control": "forget", "user": 7, "time": NOON},
        EVENT | {"control": None},
        {"control": "hide", "item": "story", "time": ARRIVED + 9999},
    )
    assert batch.controls == [
        DecodedControl(0, "forget", NOON_SECONDS, "7", None),
        DecodedControl(2, "hide", ARRIVED + 9999, None, "story"),
    ]
    assert batch.events["row"].to_pylist() == [1]


def test_each_record_is_judged_by_its_own_arrival():
    batch = decode([json.dumps(EVENT).encode()] * 2, np.array([-301.0, -299.0]) + NOON_SECONDS)
    assert [row for row, _ in batch.rejections] == [0]


@pytest.mark.parametrize(
    "record",
    [b"\r\n", EVENT | {"concepts": [" "], "item": ""}, {"user": "ann", "time": NOON}],
)
def test_record_that_mentions_nothing_is_skipped(record):
    assert is_skipped(record)


def test_title_and_handle_travel_with_the_concepts_but_save_no_event():
    shown = {"title": " Big\n news " + "!" * 400, "handle": "Ann"}
    *_, title, handle = only_event(EVENT | shown | {"item": "A"})["concepts"]
    assert title.startswith("Title:A\nBig news !")
    assert len(title) <= len("Title:A\n") + 300
    assert handle == "Handle:Ann"
    assert only_event(EVENT | shown)["concepts"] == ["tag:ai", "Handle:Ann"]
    assert only_event(EVENT | {"title": 5, "handle": []})["concepts"] == ["tag:ai"]
    assert only_event(EVENT | {"concepts": ["Handle:Bob"]})["concepts"] == ["handle:bob"]
    assert is_skipped(EVENT | shown | {"concepts": []})


def test_field_that_only_one_of_many_records_has_is_read():
    records = [EVENT] * 2000
    records[777] = EVENT | {"weight": 5}
    assert batch_of(*records).events["weight"][777].as_py() == 5
    records[1234] = EVENT | {"user": 12}
    events = batch_of(*records).events
    assert events["row"].to_pylist() == list(range(2000))
    assert (events["weight"][777].as_py(), events["user"][1234].as_py()) == (5, "12")


def test_no_records_make_an_empty_batch():
    assert batch_of().records == len(batch_of().events) == 0


@pytest.mark.parametrize("others", [0, 600])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"concept": "Tag:A"}, ["tag:a"]),
        ({"concept": "a", "concepts": ["b"]}, ["b", "a"]),
        ({"concept": ["a", 7]}, ["a", "7"]),
        ({"concept": "a", "text": "#b"}, ["a"]),
        ({"concept": "", "text": "#b"}, ["tag:b"]),
    ],
)
def test_singular_concept_is_read_as_a_column_of_that_name_is(fields, expected, others):
    event = {"user": "ann", "time": NOON}
    batch = batch_of(*[event | {"concepts": ["c"]}] * others, event | fields)
    assert batch.events["concepts"].to_pylist()[others:] == [expected]


@pytest.mark.parametrize(("letter", "most"), [("\ufdfa", 14), ("ß", 128), ("é", 256)])
def test_a_concept_is_held_to_its_limit_once_normalised(letter, most):
    event = {"user": "ann", "time": NOON}
    assert len(only_event(event | {"concepts": [letter * most]})["concepts"][0]) <= 256
    assert "over 256 characters" in reason(event | {"concepts": ["a", letter * (most + 1)]})
