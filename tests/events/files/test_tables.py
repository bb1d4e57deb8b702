"""Tables with no header, the spellings of cells, and tables far larger than their files."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream.errors import StreamError
from stream.events.files.frames import read_frame
from stream.events.files.read import read_file
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from stream.settings import load_settings
from tests.events.decoded import NOON, NOON_SECONDS


@pytest.fixture
def chunks(tmp_path):
    def chunks(content, **settings):
        path = tmp_path / "file"
        if isinstance(content, str):
            path.write_text(content)
        else:
            pq.write_table(pa.table(content), path)
        return list(read_file(path, options=load_settings(settings).read_options))

    return chunks


def mentions(chunks):
    assert not faults(chunks)
    events = [event for chunk in chunks for event in chunk.batch.events.to_pylist()]
    return [(event["user"], *event["concepts"]) for event in events]


def faults(chunks):
    return [f"{chunk.place(row)}: {why}" for chunk in chunks for row, why in chunk.batch.rejections]


@pytest.mark.parametrize("title", ["", "Ratings\n\n", "userId{0}movieId{0}stars{0}when\n"])
@pytest.mark.parametrize(
    ("between", "named"),
    [
        *((between, None) for between in [",", ";", "\t", "|", "::", "\x01", " "]),
        ("\t", "tab"),
        ("\t", r"\t"),
        ("\x01", r"\x01"),
        ("~|~", "~|~"),
        ("^", "^"),
    ],
)
def test_named_columns_read_a_table_whatever_separates_them(chunks, between, named, title):
    text = title + "1{0}10{0}5{0}881250949\n2{0}a:b{0}4{0}881250950\n"
    found = chunks(text.format(between), columns="User, item,,time", separator=named)
    assert mentions(found) == [("1", "item:10"), ("2", "item:a:b")]


def test_a_long_separator_may_be_quoted_and_a_lone_quote_is_text(chunks):
    text = f'user::time::item\nann::{NOON}::"a::b"\nbob::{NOON}::"Heat\ncat::{NOON}::c\n'
    assert mentions(chunks(text)) == [
        ("ann", "item:a::b"),
        ("bob", 'item:"Heat'),
        ("cat", "item:c"),
    ]


def test_a_first_cell_of_two_lines_is_no_title(chunks):
    found = chunks(f'"New\nyear",ann,{NOON}\n', columns="concept,user,time")
    assert mentions(found) == [("ann", "new\nyear")]


def test_columns_that_do_not_fit_are_explained(chunks):
    [fault] = faults(chunks("1,10,5,881250949\n", columns="user,item,time"))
    assert fault.startswith("line 1: 4 cells, but --columns names 3")
    with pytest.raises(StreamError, match=r"needs the columns user, time.*--columns has 'a', 'b'"):
        chunks("1,2\n", columns="a,b")
    with pytest.raises(StreamError, match="--separator"):
        chunks("1^10^881250949\n", columns="user,item,time")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("7.0", "7"),
        ("7.00", "7"),
        ("7,0", "7"),
        ("1.2345678E7", "12345678"),
        *((kept, kept) for kept in ["7.5", "7.10", "007.0", "7.000", "v7.0", "1.23456789E7"]),
    ],
)
def test_a_whole_float_is_the_same_id_as_the_integer(chunks, written, read):
    assert mentions(chunks(f"user;time;item\n{written};{NOON};{written}")) == [
        (read, f"item:{read}")
    ]


@pytest.mark.parametrize("users", [[7.0], [Decimal("7.000")], pa.array([7], pa.float32())])
def test_typed_whole_numbers_are_ids_too(chunks, users):
    assert mentions(chunks({"user": users, "time": [NOON], "item": [7]})) == [("7", "item:7")]


def test_a_float_that_has_lost_digits_is_refused(chunks):
    narrow = {"user": pa.array([2**24 + 2], pa.int32()).cast("float32", safe=False)}
    assert "lost digits" in faults(chunks(narrow | {"time": [NOON], "item": ["a"]}))[0]
    assert "rounded" in faults(chunks(f"user,time,item\n1.8700000000000001E18,{NOON},a"))[0]


@pytest.mark.parametrize("cell", ['["1", "2", "1"]', "[1.0, 2.0]", "['1' '2']", "{1,2}", None])
def test_a_cell_that_holds_a_list_is_a_list(chunks, cell):
    header = ["user", "time", "id", "item", "concept"]
    if cell:
        content = (
            "\t".join(header) + f"\nann\t{NOON}\t5\t{cell}\t['a', 'b']\nbob\t{NOON}\t6\t[]\tc\n"
        )
    else:
        columns = ["ann", "bob"], [NOON] * 2, [5, 6], [[1, 2], []], [["a", "b"], ["c"]]
        content = dict(zip(header, columns, strict=True))
    found = chunks(content)
    assert mentions(found) == [("ann", "a", "b", "item:1"), ("ann", "item:2"), ("bob", "c")]
    assert len(set(found[0].batch.events["id"].to_pylist())) == 3


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("N1 N2", ["N1", "N2"]),
        ("Toy Story; Heat", ["Toy Story", "Heat"]),
        ("[1, 2]", ["1", "2"]),
        (
            "https://a.example/1,2|https://b.example/",
            ["https://a.example/1,2", "https://b.example/"],
        ),
    ],
)
def test_a_cell_of_the_column_items_is_split(chunks, cell, items):
    found = chunks(f"user\ttime\titems\nann\t{NOON}\t{cell}\nbob\t{NOON}\t\n")
    assert mentions(found) == [("ann", f"item:{item}") for item in items]


def test_a_condition_finds_a_column_whose_name_has_dots(tmp_path):
    (path := tmp_path / "file").write_text(f"u,t,i,a.bot\nann,{NOON},x,True\nbob,{NOON},x,False\n")
    options = ReadOptions(mapping=FieldMapping(user="u", time="t", item="i", skip="a.bot"))
    assert mentions(list(read_file(path, options=options))) == [("bob", "item:x")]


def test_a_bad_row_among_lists_keeps_its_line(chunks):
    rows = [f'ann,{NOON},"[1, 2]"', f"bob,{NOON},a,b", f'cat,{NOON},"{list(range(1001))}"']
    found = faults(chunks("\n".join(["user,time,item", *rows])))
    assert [fault[:15] for fault in found] == ["line 3: 4 cells", "line 4: item: o"]


def test_a_mapping_leads_into_maps_and_structs(tmp_path):
    pages = pa.array([[("url", "a")], None], pa.map_(pa.string(), pa.string()))
    table = pa.table({"who": [{"id": 7.0}] * 2, "at": [NOON] * 2, "page": pages})
    pq.write_table(table, path := tmp_path / "file")
    options = ReadOptions(mapping=FieldMapping(user="who.id", time="at", item="page.url"))
    assert mentions(list(read_file(path, options=options))) == [("7", "item:a")]


ROWS, LONG = 3000, "#space " + "x" * 100_000
PLAIN = {"user": ["ann"] * ROWS, "time": [NOON_SECONDS] * ROWS, "item": ["a"] * ROWS}


def repeated(text, times=ROWS):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [text])


def after_a_short_one(text):
    return pa.DictionaryArray.from_arrays(np.minimum(np.arange(ROWS), 1), ["#space", text])


def lists(each, text):
    ends = np.arange(ROWS + 1, dtype=np.int32) * each
    return pa.ListArray.from_arrays(ends, repeated(text, ROWS * each))


def as_parquet(path, **columns):
    pq.write_table(pa.table(PLAIN | columns), path, store_schema=False)
    return read_file(path)


def in_memory(source):
    return read_frame("the table", source, ReadOptions())


@pytest.mark.parametrize(
    "read",
    [
        lambda path: as_parquet(path, text=repeated(LONG)),
        lambda path: as_parquet(path, text=after_a_short_one(LONG)),
        lambda path: as_parquet(path, concepts=lists(400, "x" * 250)),
        lambda _: in_memory(pa.table(PLAIN | {"title": repeated(LONG)})),
        lambda _: in_memory(pd.DataFrame(PLAIN | {"title": [LONG] * ROWS}, dtype=object)),
        lambda _: in_memory(pl.DataFrame(PLAIN).with_columns(title=pl.lit(LONG))),
    ],
    ids=["text", "after a short one", "lists", "arrow", "pandas", "polars"],
)
def test_a_value_repeated_to_300_megabytes_is_never_written_out_at_once(tmp_path, read):
    before, most, kept = pa.total_allocated_bytes(), 0, []
    for chunk in read(tmp_path / "file"):
        most = max(most, pa.total_allocated_bytes() - before)
        kept.append(chunk.without_records())
    assert sum(len(chunk.batch.events) for chunk in kept) == ROWS
    assert most < 150 << 20


def test_a_row_past_the_limit_is_refused_unread(tmp_path):
    ends = [0, 1, 30_001, *[30_001] * (ROWS - 2)]
    concepts = pa.ListArray.from_arrays(ends, repeated("x" * 200, 30_001))
    found = list(as_parquet(tmp_path / "file", concepts=concepts))
    assert faults(found) == ["line 2: the row is over 1,048,576 bytes"]
    assert sum(len(chunk.batch.events) for chunk in found) == ROWS - 1


def test_delta_encodings_and_many_row_groups_keep_every_row_and_its_number(tmp_path):
    users = [f"user{n}" if n != 2500 else None for n in range(ROWS)]
    options = {"use_dictionary": False, "column_encoding": {"user": "DELTA_BYTE_ARRAY"}}
    pq.write_table(pa.table(PLAIN | {"user": users}), tmp_path / "file", 700, **options)
    found = list(read_file(tmp_path / "file"))
    assert faults(found) == ["line 2501: user: missing"]
    read = [user for chunk in found for user in chunk.batch.events["user"].to_pylist()]
    assert read == list(filter(None, users))
