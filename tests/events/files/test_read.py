import bz2
import csv
import gzip
import io
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream.errors import StreamError
from stream.events.files.read import read_file
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from tests.events.decoded import NOON, batch_of
from tests.events.records import tweet_v2

EVENTS = [
    {"user": "007", "time": "2025-02-03T09:30:00Z", "concepts": ["tag:café", "entity:new york"]},
    {"user": "Zoë, B", "time": "2025-01-31T00:00:00Z", "concepts": ["tag:ai"], "weight": 2},
]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
HEADER = ["user", "time", "concepts", "weight"]


def table(delimiter=",", header=HEADER, time="%Y-%m-%dT%H:%M:%SZ", join=";".join, **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **options)
    writer.writerow(header)
    for event in EVENTS:
        moment = datetime.fromisoformat(event["time"]).strftime(time)
        writer.writerow([event["user"], moment, join(event["concepts"]), event.get("weight")])
    return text.getvalue()


def parquet(**changes):
    columns = {name: [event.get(name) for event in EVENTS] for name in HEADER}
    file = io.BytesIO()
    pq.write_table(pa.table(columns | changes), file)
    return file.getvalue()


MOMENTS = [datetime.fromisoformat(event["time"]) for event in EVENTS]
SAME = {
    "lines": LINES,
    "lines-bom-crlf-blank": "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "lines-cr": LINES.replace("\n", "\r"),
    "lines-utf16": LINES.encode("utf-16"),
    "lines-unended": LINES.strip(),
    "lines-gzip-members": b"".join(map(gzip.compress, LINES.encode().splitlines(True))),
    "lines-zstd": pa.compress(LINES.encode(), "zstd", asbytes=True),
    "lines-exported": LINES.replace(": 2}", ': "2"}').replace("2025-01-31T00:00:00Z", "1/31/25"),
    "array": json.dumps(EVENTS),
    "array-indented-bom": "\ufeff" + json.dumps(EVENTS, indent=2),
    "indented-objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "csv": table(),
    "csv-bz2": bz2.compress(table().encode()),
    "csv-semicolons-bom": "\ufeffsep=;\n" + table(";"),
    "csv-title-and-blanks": "Export, January\n,,,\n" + table() + "\n,,,\n",
    "csv-header-case": table(header=[" User", "TIME", "Concepts ", "Weight"]),
    "csv-quoted": table(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "csv-day-first": table(time="%d.%m.%Y %H:%M"),
    "csv-month-first": table(time="%m/%d/%y %I:%M %p"),
    "csv-month-names": table(time="%d %b %Y %H:%M"),
    "csv-json-lists": table(join=json.dumps),
    "csv-python-lists": table(join=repr),
    "csv-spaces": table(join=" ".join),
    "csv-nulls": table().replace(",\r\n", ",NULL\r\n").replace(",2\r\n", ",2.0\r\n"),
    "tsv-utf16": table("\t").encode("utf-16"),
    "parquet": parquet(),
    "parquet-gzip": gzip.compress(parquet()),
    "parquet-pandas": parquet(
        time=pa.array(MOMENTS, pa.timestamp("ns", "Europe/Oslo")),
        user=pa.array(["007", "Zoë, B"], pa.large_string()).dictionary_encode(),
        weight=[float("nan"), 2.0],
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_file(path, options=ReadOptions(**options)))

    return read


def events(chunks):
    return [row for chunk in chunks for row in chunk.batch.events.drop_columns("row").to_pylist()]


def faults(chunks):
    return [f"{chunk.place(row)}: {why}" for chunk in chunks for row, why in chunk.batch.rejections]


@pytest.mark.parametrize("small_chunks", [False, True])
@pytest.mark.parametrize("name", SAME)
def test_file_as_people_save_it_gives_the_same_events(read, name, small_chunks, monkeypatch):
    if small_chunks:
        monkeypatch.setattr("stream.events.files.read._CHUNK_BYTES", 7)
    chunks = read(SAME[name])
    expected = batch_of(*EVENTS).events.drop_columns("row")
    assert (events(chunks), faults(chunks)) == (expected.to_pylist(), [])
    sent = [value for chunk in chunks for _, value in chunk.messages()]
    assert batch_of(*sent).events.drop_columns("row") == expected


def test_bad_rows_of_a_table_are_named_by_line_across_chunks(read, monkeypatch):
    monkeypatch.setattr("stream.events.files.delimited.CHUNK_ROWS", 2)
    chunks = read(
        f'Title\nuser,time,concept,weight\nann,{NOON},"a\nb"\n\n,{NOON},a\nann,soon,a\n'
        f'ann,{NOON},a,1,b\n1.87E+18,{NOON},a\nann,{NOON},"a"b\nann,{NOON},a,1.000\nbob,{NOON},a'
    )
    assert [event["user"] for event in events(chunks)] == ["ann", "bob"]
    expected = [
        "6: user: missing",
        "7: time",
        "8: 5 cells",
        "9: user: a spreadsheet",
        "10: a quote",
        "11: we",
    ]
    for fault, start in zip(faults(chunks), expected, strict=True):
        assert fault.startswith(f"line {start}")


def test_bad_json_records_are_named_by_line_or_by_number(read):
    records = [EVENTS[0], {"time": NOON}, EVENTS[1]]
    assert faults(read("\n\n".join(map(json.dumps, records)))) == ["line 3: user: missing"]
    assert faults(read(json.dumps(records, indent=1))) == ["line 10: user: missing"]
    assert faults(read(json.dumps(records))) == ["line 1, record 2: user: missing"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user,time,concept\nann,03/04/2025,a", 'line 2: time "03/04/2025".*--day-first'),
        (table().encode("cp1252"), "line 2: not UTF-8 text.*--encoding"),
        (f'user,time,concept\nann,{NOON},"a\nbob,{NOON},b\n', "line 2: a cell opens a quote"),
        ("name;date;tag\n", r"header has 'name', 'date', 'tag'.*\[input\]"),
        ("user,User,time,concept\n", "two columns are named user"),
        (json.dumps(EVENTS, indent=1)[:-2], "cut off"),
        ('[\n{"user": "ann"},\n{"user" 5}]', "line 3: invalid JSON"),
        ('[{"a":' + "[" * 100_000, "nested too deeply"),
        (gzip.compress(LINES.encode())[:-20], "cannot be read"),
        (parquet()[:-20], "cannot be read"),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ],
    ids=range(11),
)
def test_broken_or_ambiguous_file_is_refused_with_the_cause(read, content, expected):
    with pytest.raises(StreamError, match=expected):
        read(content)


def test_options_settle_what_a_file_does_not_show(read):
    content = "user,time,concept\nZoë,03/04/2025,a".encode("cp1252")
    for times, month, day in ("day-first", 4, 3), ("month-first", 3, 4):
        [event] = events(read(content, times=times, encoding="cp1252"))
        assert event["user"] == "Zoë"
        assert event["time"] == datetime(2025, month, day, tzinfo=UTC).timestamp()


def test_table_takes_concepts_from_its_columns_or_else_from_its_text(read):
    chunks = read(f'user,time,concept 1,concept 2,text\nann,{NOON},"a, b",c,#x\nbob,{NOON},,,#Y z')
    assert [event["concepts"] for event in events(chunks)] == [["a, b", "c"], ["tag:y"]]


def test_quotes_in_unquoted_tsv_are_text(read):
    chunks = read("user\ttime\ttext\n" + f'ann\t{NOON}\t"Hello" #world\n' * 60)
    assert [event["concepts"] for event in events(chunks)] == [["tag:world"]] * 60


def test_mapping_names_the_columns_of_tables(read):
    options = {"mapping": FieldMapping(user="who.id", time="Sold at", concepts={"brand": "brand"})}
    nested = parquet(who=[{"id": 7}] * 2, sold_at=MOMENTS[:1] * 2, brand=[["Acme"]] * 2)
    flat = "WHO.ID;sold at;Brand\n" + "7;3 Feb 2025 09:30;Acme\n" * 2
    expected = batch_of(*[EVENTS[0] | {"user": 7, "concepts": ["brand:acme"]}] * 2).events
    for content in nested, flat:
        assert events(read(content, **options)) == expected.drop_columns("row").to_pylist()


def test_only_a_page_of_posts_may_be_over_the_limit_on_a_record(read):
    padding = {"padding": "x" * (1 << 20)}
    page = json.dumps({"data": [tweet_v2(), tweet_v2("bob")]} | padding)
    chunks = read("\n".join([page, json.dumps(EVENTS[0] | padding), "x" * (30 << 20), LINES]))
    assert len(events(chunks)) == 4
    assert faults(chunks) == [f"line {n}: the record is over 1,048,576 bytes" for n in (2, 3)]


def users_and_concepts(tmp_path, text, **options):
    path = tmp_path / "saved"
    path.write_text(text, encoding="utf-8")
    [chunk] = read_file(path, options=ReadOptions(**options))
    assert not chunk.batch.rejections
    return [(event["user"], *event["concepts"]) for event in chunk.batch.events.to_pylist()]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('"so #a', 'it goes #b"'),
        ('"so #a', '"#b'),
        ('"so" #a', '#b 5"'),
        ('"so\n\n""it"" #a\n"', '"goes\n#b"'),
    ],
)
def test_a_quote_in_a_tsv_swallows_no_row(tmp_path, first, second):
    text = f"user\ttime\ttext\nann\t{NOON}\t{first}\nbob\t{NOON}\t{second}\n"
    assert users_and_concepts(tmp_path, text) == [("ann", "tag:a"), ("bob", "tag:b")]


def test_json_inside_a_cell_does_not_make_a_table_json(tmp_path):
    text = f'user,time,text\nann,{NOON},"#a\n{{""k"": 1}}"\n'
    assert users_and_concepts(tmp_path, text) == [("ann", "tag:a")]


def test_an_array_with_a_bom_is_read_when_its_encoding_is_named(tmp_path):
    text = "\ufeff" + json.dumps(EVENTS[1:])
    assert users_and_concepts(tmp_path, text, encoding="utf-8") == [("Zoë, B", "tag:ai")]


def test_dates_that_may_begin_with_a_short_year_are_not_guessed(tmp_path):
    with pytest.raises(StreamError, match='line 2: time "25/01/15"'):
        users_and_concepts(tmp_path, "user,time,concept\nann,25/01/15,a\nann,25/01/16,a\n")


def test_a_saved_event_stream_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(StreamError, match=r"server-sent events.*sed"):
        users_and_concepts(tmp_path, ':)\nevent: update\ndata: {"id": "1"}\n\n')
