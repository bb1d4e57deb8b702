import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pywt

import stream
from stream.local.sample_feed import sample_feed
from tests.feeds import event
from tests.service import command


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "events.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in sample_feed()))
    return path


@pytest.fixture(scope="module")
def events(file):
    return stream.load(file, top=5)


def printed(*arguments):
    return [json.loads(line) for line in command(*arguments).stdout.splitlines()]


def test_importing_the_package_loads_no_library():
    check = "import stream, sys; print({'numpy', 'pyarrow', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_lists_are_those_of_replay(file, events):
    rows = events.similar_users(date(2025, 4, 1), similarity="f1").to_pylist()
    lists = printed("replay", file, "--until", "2025-04-01", "--similarity", "f1", "--top", 5)
    assert len(rows) == 150
    assert [tuple(row.values()) for row in rows] == [
        (message["user"], rank, *entry.values())
        for message in lists
        for rank, entry in enumerate(message["similar"], 1)
    ]


def test_recommendations_are_those_of_replay(file, events):
    rows = events.recommendations(name_sharers=True).to_pylist()
    assert len(rows) == 600
    assert rows == [
        {"user": message["user"], "rank": rank, "title": None, **entry}
        for message in printed("replay", file, "--items", "--name-sharers", "--top", 5)
        for rank, entry in enumerate(message["items"], 1)
    ]


def test_evaluation_is_that_of_the_command(file, events):
    report = events.evaluate("2025-03-31", by_kind=True)
    assert [report.to_dict()] == printed(
        "evaluate", file, "--split", "2025-03-31", "--by-kind", "--json", "--top", 5
    )
    bars = [bar.get_height() for bar in report.figure().axes[0].containers[0]]
    assert bars == [report.similar_users["multiscale"][f"ndcg@{n}"] for n in (1, 5, 10, 20)]


def in_pandas(table):
    frame = table.to_pandas()
    frame["time"] = pd.to_datetime(frame["time"]).dt.tz_convert("Asia/Tokyo")
    return frame.astype({"user": "category"}).set_index("time")


@pytest.mark.parametrize("convert", [pa.table, in_pandas, pl.from_arrow])
def test_tables_and_data_frames_give_what_the_file_gives(events, convert):
    loaded = stream.load(convert(pa.Table.from_pylist(list(sample_feed()))), top=5)
    assert loaded.similar_users() == events.similar_users()
    assert loaded.recommendations() == events.recommendations()


def test_profile_has_the_counts_and_their_haar_coefficients():
    rows = [event("7", 0, "a", "b", "b", item="x"), event("7", 3, "b"), event("8", 1, "c")]
    profile = stream.load(pa.Table.from_pylist(rows)).profile(7, intervals=4, level=1)
    assert (profile.concepts, profile.signals.tolist()) == (
        ["b", "a"],
        [[2, 0, 0, 1], [1, 0, 0, 0]],
    )
    assert profile.times[0] == np.datetime64("2025-01-01")
    assert profile.coefficients == pytest.approx(pywt.wavedec(profile.signals, "haar", level=1)[0])


def test_bad_rows_warn_or_raise():
    table = {"user": ["ann", "bob"], "time": ["2025-01-01", "soon"], "concept": ["a", "a"]}
    with pytest.warns(UserWarning, match="the table, line 2: time"):
        assert len(stream.load(table).rejected) == 1
    with pytest.raises(stream.StreamError, match="line 2: time"):
        stream.load(table, strict=True)


def test_empty_window_warns_at_the_callers_line(events):
    with pytest.warns(UserWarning, match="No events from") as caught:
        assert len(events.similar_users("2020-01-01")) == 0
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda events: stream.load(42), "should be a path"),
        (lambda events: stream.load({"who": ["ann"]}), "^the table: .*needs the columns user"),
        (lambda events: events.similar_users(levle=2), "Did you mean level"),
        (lambda events: events.similar_users(day_first=True), r"give it to load\(\)"),
        (lambda events: events.similar_users("soon"), "^until: "),
        (lambda events: events.recommendations(recommend="stock"), "Nothing to recommend"),
        (lambda events: events.profile("nobody"), "'nobody' has no signals"),
    ],
)
def test_mistakes_are_explained(events, mistake, said):
    with pytest.raises(stream.StreamError, match=said):
        mistake(events)
