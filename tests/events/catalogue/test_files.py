import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream.errors import StreamError
from stream.events.catalogue.entries import Entry
from stream.events.catalogue.files import CatalogueReader
from stream.events.catalogue.mapping import CatalogueMapping
from stream.events.options import ReadOptions
from tests.feeds import DAY, START

ENTRIES = [
    Entry("1", "Ice, at last", START, ("section:science", "tag:ice")),
    Entry("2", None, START + 30 * DAY),
]
ROWS = [
    {"item": 1, "title": "Ice, at last", "published": START, "concepts": ENTRIES[0].concepts},
    {"item": 2, "published": START + 30 * DAY},
]


def read(path, mapping=None, *, strict=False):
    return CatalogueReader(mapping, ReadOptions(), strict=strict).read_files([path])


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, ROWS)),
        json.dumps(ROWS, indent=2),
        'item,title,published,concepts\n1,"Ice, at last",2025-01-01,section:science|tag:ice\n'
        "2,,2025-01-31,\n",
        "\ufeffOur stories\r\nConcepts;Item;Notes;Title;Published\r\n"
        "['section:science', 'tag:ice'];1.0;x;Ice, at last;01.01.2025\r\nNA;2.0;;;31.01.2025\r\n",
    ],
)
def test_every_format_gives_the_same_entries(tmp_path, text):
    (path := tmp_path / "items").write_text(text)
    assert read(path).entries == ENTRIES


def test_parquet_and_a_table_in_memory_give_them_too(tmp_path):
    pq.write_table(table := pa.Table.from_pylist(ROWS), tmp_path / "items.parquet")
    reader = CatalogueReader(None, ReadOptions(), strict=True)
    assert read(tmp_path).entries == reader.read_frame("the table", table).entries == ENTRIES


def test_a_mapping_names_the_columns_and_a_misspelt_path_is_noted(tmp_path):
    mapping = CatalogueMapping(item="id", title="headline", concepts={"section": "desk"})
    (path := tmp_path / "items").write_text("ID,Headline,Desk\n1,Ice,Science\n")
    assert read(path, mapping).entries == [Entry("1", "Ice", concepts=("section:science",))]
    path.write_text("ID,Headline\n1,Ice\n")
    with pytest.raises(StreamError, match=r"\[catalogue\] needs the columns id, headline, desk"):
        read(path, mapping)
    path.write_text('{"id": 1, "headline": "Ice", "dsek": "Science"}')
    assert "nothing at desk" in next(read(path, mapping).notes())


def test_a_bad_row_is_named_and_costs_no_other(tmp_path):
    (path := tmp_path / "items.csv").write_text("item,published\na,2025-01-01\nb,soon\nc,1,2\n")
    listing = read(path)
    assert [entry.item for entry in listing.entries] == ["a"]
    assert listing.faults[0].startswith(f"{path}, line 3: published: ")
    assert listing.faults[1].startswith(f"{path}, line 4: 3 cells")
    with pytest.raises(StreamError, match=r"items\.csv, line 3: published: "):
        read(path, strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no items. It is empty"),
        ('{"url": "a"}', "line 1: item: missing"),
        ("url,title\na,b\n", "a catalogue needs the column item, but the header has 'url'"),
        ("item,published\na,03/04/2025\n", "line 2: .* Pass --day-first or --month-first"),
    ],
)
def test_a_file_with_nothing_to_read_gets_one_message(tmp_path, text, message):
    (path := tmp_path / "items").write_text(text)
    with pytest.raises(StreamError, match=message):
        read(path)
