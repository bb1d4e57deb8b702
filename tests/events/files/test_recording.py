"""Several files as one, and the one message for a file that cannot be read at all."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stream
from stream.errors import StreamError
from stream.events.files.parts import find_files
from stream.events.files.recording import read_files
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from tests.events.decoded import NOON
from tests.service import command


def row(user, time=NOON):
    return f"user,time,item\n{user},{time},a\n"


def line(user):
    return json.dumps({"user": user, "time": NOON, "item": "a"}) + "\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


def column(field, *names, **options):
    chunks = read_files(find_files(names), options=ReadOptions(**options))
    return [value for chunk in chunks for value in chunk.batch.events[field].to_pylist()]


@pytest.mark.parametrize(
    "names",
    [
        ["out"],
        ["out/*"],
        ["out/**"],
        ["out/part-2.csv", "out/_committed_1", "out/part-3.csv", "out/part-10.gz", "out/z", "out"],
    ],
)
def test_a_folder_or_a_glob_gives_each_part_once_and_no_marker(write, names):
    write(
        {
            "out/part-10.gz": gzip.compress(line("bob").encode()),
            "out/part-2.csv": row("ann"),
            "out/part-3.csv": "",
            "out/z/part-0.csv": row("cat"),
            "out/_SUCCESS": "",
            "out/_committed_1": '{"added": []}',
            "out/.part-2.csv.crc": b"crc\0\1\2",
            "out/_temporary/0/part-2.csv": row("failed"),
        }
    )
    assert column("user", *names) == ["ann", "bob", "cat"]


def test_a_name_with_brackets_is_a_file_before_it_is_a_glob(write):
    write({"a[1].csv": row("ann"), "a1.csv": row("bob")})
    assert column("user", "a[1].csv") == ["ann"]


def test_the_folders_of_a_partitioned_export_are_columns(write):
    write({"out/action=view/user=a%20b/0.csv": f"time,item\n{NOON},a\n"})
    write({"out/action=buy/user=bob/0": "", "out/action=scroll/user=cat/0": ""})
    for path in Path("out").glob("*/*/0"):
        pq.write_table(pa.table({"time": [NOON], "item": ["a"]}), path)
    assert column("user", "out") == ["bob", "cat", "a b"]
    mapping = FieldMapping(
        user="user", time="time", item="item", event_type="action", weights={"view": 1, "buy": 5}
    )
    assert column("weight", "out", mapping=mapping) == [5, 1]


def test_a_part_whose_dates_show_no_order_takes_that_of_the_others(write):
    write({"1.csv": row("ann", "03/04/2025"), "2.csv": row("bob", "13/04/2025")})
    assert column("time", "*.csv")[0] == datetime(2025, 4, 3, tzinfo=UTC).timestamp()
    write({"3.csv": row("cat", "04/13/2025")})
    with pytest.raises(StreamError, match=r"^1.csv, line 2: time .*--day-first"):
        column("time", "*.csv")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("*.json", r"No file matches \*.json"),
        ("none.csv", "none.csv cannot be read: No such file"),
        ("empty", "empty holds no files of data"),
        ("delta", "delta is a Delta Lake table"),
        ("delta/*.csv", "delta is a Delta Lake table"),
        ("mixed", "^mixed/notes.txt: it starts with 'Exported today'"),
    ],
)
def test_a_wrong_name_or_file_is_named(write, name, said):
    write({"empty/_SUCCESS": "", "delta/_delta_log/0.json": "{}", "delta/0.csv": row("ann")})
    write({"mixed/0.csv": row("ann"), "mixed/notes.txt": "Exported today"})
    with pytest.raises(StreamError, match=said):
        column("user", name)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('window.YTD.tweets.part0 = [\n  {\n    "tweet": {}\n  }\n]', "X account's archive"),
        ('var tweets = [\n  {\n    "id": 1\n  }\n]', "in no format that can be read"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", "HTML or XML"),
        (b"Obj\1\4\x16avro.schema", "an Avro file"),
        (bytes(range(1, 256)) * 4, "not text"),
        ('{"userId": 1, "ts": 2}\n' * 50, "none of its 50 records.*line 1: user: .*'userId', 'ts'"),
        ("{'user': 'ann'}\n" * 3, "none of its 3 records.*line 1: invalid JSON"),
        ("user,time,item\n" + "ann,soon,a\n" * 40_000, "its first 30,000 records.*line 2: time"),
        ("1\t10\t881250949\n", "--columns user,item,rating,time"),
    ],
    ids=range(9),
)
def test_a_file_that_starts_with_nothing_readable_gets_one_message(write, content, said):
    write({"file": content})
    with pytest.raises(StreamError, match=f"^file.*{said}"):
        next(read_files([Path("file")]))


def test_load_takes_several_names_and_says_which_file_a_fault_is_in(write):
    many = "".join(line(f"user{n}") for n in range(12))
    write({"a.jsonl": many, "b.csv": row("bob", "soon"), "c.csv": row("cat", "2026-01-01")})
    with pytest.warns(UserWarning, match="b.csv, line 2: time"):
        events = stream.load(["a.jsonl", Path("b.csv"), "c.*"], min_active=1)
    with pytest.warns(UserWarning, match="^c.csv, line 2: dated long after"):
        assert len(set(events.similar_users()["user"].to_pylist())) == 12


def test_load_warns_of_a_mapped_path_that_no_record_has(write):
    write({"a.jsonl": line("ann")})
    mapping = {"user": "user", "time": "time", "item": "item", "concepts": {"tag": "tgas"}}
    with pytest.warns(UserWarning, match="nothing at tgas") as caught:
        stream.load("a.jsonl", input=mapping)
    assert caught[0].filename == __file__


def test_replay_reads_a_glob_of_tables_with_no_header(write):
    write({"1.dat": "1::10::5::881250949\n", "2.dat": "2.0::10.0::4::881250950\n"})
    ended = command("replay", "*.dat", "--columns", "user,item,,time", "--min-active", "1")
    assert (ended.returncode, ended.stderr) == (0, "")
    lists = list(map(json.loads, ended.stdout.splitlines()))
    assert [(each["user"], each["similar"][0]["user"]) for each in lists] == [
        ("1", "2"),
        ("2", "1"),
    ]
    assert lists[0]["window_end"] == "1997-12-05T00:00:00Z"
