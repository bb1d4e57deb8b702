import gzip
import json
import subprocess

import pytest

from stream.cli.inputs import read_chunks
from stream.cli.options import parse_time
from stream.errors import StreamError
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from stream.settings import Settings
from tests.feeds import batch_lists, random_feed, replayed, similar
from tests.service import COMMAND

GOOD = '{"user": "ann", "time": "2025-01-01T00:00:00Z", "concepts": ["a"]}\n'


def test_replay_of_a_mapped_spreadsheet_on_standard_input_gives_the_lists_of_its_events(tmp_path):
    feed = random_feed(days=20)
    rows = [
        f"{event['user']};{event['time'][8:10]}/01/2025;{' '.join(event['concepts'])}"
        for event in reversed(feed)
    ]
    sheet = "\r\n".join(["\ufeffJanuary", "Reader;Day;Tags", *rows]).replace("tag:", "")
    config = tmp_path / "settings.toml"
    config.write_text('[input]\nuser="reader"\ntime="day"\nseparator=" "\nconcepts.tag="tags"')
    result = subprocess.run(
        [*COMMAND, "replay", "-", "--config", config, "--json"],
        input=gzip.compress(sheet.encode()),
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (0, b"")
    lists = {each["user"]: each for each in map(json.loads, result.stdout.splitlines())}
    counted = replayed(feed)
    assert similar(lists) == batch_lists(counted, Settings(), counted.default_end(64))


def test_a_mapped_path_that_no_record_has_is_named(tmp_path, capsys):
    path = tmp_path / "events.jsonl"
    path.write_text(GOOD + GOOD.replace("{", '{"url": "x", '))
    mapping = FieldMapping(user="user", time="time", item="url", concepts={"tag": "concpets"})
    list(read_chunks([path], ReadOptions(mapping=mapping)))
    assert "the first 2 records have nothing at concpets. Check" in capsys.readouterr().err


def test_bad_and_skipped_rows_are_reported(tmp_path, capsys):
    path = tmp_path / "events.jsonl"
    path.write_text(GOOD + "\n" + "{}\n" * 25 + GOOD.replace('"a"', ""))
    assert sum(len(chunk.batch.events) for chunk in read_chunks([path])) == 1
    *listed, bad, skipped = capsys.readouterr().err.splitlines()
    assert listed == [f"{path}, line {line}: user: missing." for line in range(3, 23)]
    assert "25 of 27 records are bad" in bad
    assert "1 of 27 records were skipped" in skipped
    with pytest.raises(StreamError, match="line 3: user: missing"):
        list(read_chunks([path], strict=True))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "cannot be read: No such file"),
        ("", "holds no events. It is empty"),
        ("user,time,concept\nann,45688,a\n", "See line 2: time: could be a date or a Unix time"),
    ],
)
def test_file_with_no_events_is_an_error_that_says_why(tmp_path, content, expected):
    path = tmp_path / "events"
    if content is not None:
        path.write_text(content)
    with pytest.raises(StreamError, match=expected):
        list(read_chunks([path]))


def test_time_flags_take_any_clear_spelling():
    spellings = ["2025-01-01", "1735689600", "1 Jan 2025", "20250101"]
    assert {parse_time("--until", written) for written in spellings} == {1_735_689_600}
    with pytest.raises(StreamError, match="--until: write the year first"):
        parse_time("--until", "03/04/2025")
