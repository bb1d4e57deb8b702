"""Small files in the shape of real exports, each with its mapping."""

import json

import pytest

from stream.events.files.read import read_file
from stream.settings import load_settings
from tests.shared import shared_file

A, B = "item:https://example.org/a", "item:https://example.org/b"
GA4 = {
    "user": "user_pseudo_id",
    "time": "event_timestamp",
    "item": "event_params[?key=='page_location'].value.string_value",
}


def read(path, settings):
    [chunk] = read_file(path, options=settings.read_options)
    mentions = {}
    for event in chunk.batch.events.to_pylist():
        assert event["time"] > 1.7e9
        mentions.setdefault(event["user"], []).extend(event["concepts"])
    return mentions, [reason for _, reason in chunk.batch.rejections]


def read_case(name):
    path = shared_file(f"cases/{name}")
    return read(path, load_settings({}, path.with_suffix(".toml")))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("segment.jsonl", {"ann": [A], "a2": [A], "bob": [A]}),
        ("several-items.jsonl", {"ann": ["item:1", "item:2"], "bob": ["item:1"]}),
        (
            "twarc-csv.csv",
            {"11": ["tag:#space", "tag:#moon", A], "12": ["tag:#space", B], "13": ["tag:#space"]},
        ),
    ],
)
def test_export_is_read_as_it_is(name, expected):
    assert read_case(name) == (expected, [])


def test_ga4s_page_is_picked_from_its_parameters():
    found = read(shared_file("cases/ga4.jsonl"), load_settings({"input": GA4}))
    assert found == ({"111.1736500000": [A], "222.1736500000": [B]}, [])


def test_count_of_days_is_refused_as_a_time(tmp_path):
    (path := tmp_path / "days").write_text(json.dumps({"u": "ann", "t": 20098, "i": "a"}))
    _, [reason] = read(path, load_settings({"input": {"user": "u", "time": "t", "item": "i"}}))
    assert "a count of days" in reason


def test_table_gives_what_its_json_would(tmp_path):
    (path := tmp_path / "views.csv").write_text(
        "User,Anon,At,Is bot,Pages,Section,Times\n"
        '1.0,a,2025-01-10,False,"[7, 8]",3.0,2.0\n'
        "NaN,b,2025-01-10,0,7.0,3,\n"
        "2,c,never,True,7,3,1\n"
    )
    mapping = {"user": ["user", "anon"], "time": "at", "item": "pages", "weight": "times"}
    mapping |= {"skip": "is_bot", "concepts": {"section": "section"}}
    expected = {"1": ["section:3", "item:7", "item:8"], "b": ["section:3", "item:7"]}
    assert read(path, load_settings({"input": mapping})) == (expected, [])
