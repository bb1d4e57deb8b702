"""Records read per CPU-second, for each format of post and each kind of file.

    python -m benchmarks.formats --events 100000

The records are made up, and padded with unused fields to the size of the platforms' own. Each
figure is the best of three readings of a file, from its bytes to the columns that are counted.
"""

import argparse
import csv
import gzip
import json
import random
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream.events.files.read import read_file
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from stream.runtime import collect_by_the_clock

Record = dict[str, Any]

_START = 1_736_726_400  # 13 January 2025, which shows at once that the day comes first
_MAPPED = ReadOptions(
    mapping=FieldMapping(user="actor.id", time="at", id="uuid", concepts={"tag": ("page.tags",)})
)


def _events(size: int) -> list[Record]:
    rng, step = random.Random(1), min(61, 30_000_000 // size)  # the last is within a year
    return [
        {
            "id": str(1_870_000_000_000_000_000 + number),
            "user": f"user{rng.randrange(10_000)}",
            "time": f"{datetime.fromtimestamp(_START + step * number, UTC):%FT%TZ}",
            "concepts": [f"tag:t{int(rng.paretovariate(0.3)) % 50_000}" for _ in range(3)],
        }
        for number in range(size)
    ]


def _posts(event: Record) -> dict[str, tuple[Record, int]]:
    """The event in each format, with the usual size in bytes of a record of that format."""
    name, user, moment = event["id"], event["user"], event["time"]
    tags = [concept.removeprefix("tag:") for concept in event["concepts"]]
    link = f"https://example.org/news/{name}?utm_source=feed"
    text = f"Some words about the news of the day, as people write #{' #'.join(tags)} {link}"
    v1 = {
        "id_str": name,
        "created_at": f"{datetime.fromisoformat(moment):%a %b %d %T %z %Y}",
        "user": {"id_str": user, "screen_name": user},
        "text": text,
        "entities": {"hashtags": [{"text": tag} for tag in tags], "urls": [{"url": link}]},
    }
    v2 = {
        "id": name,
        "created_at": moment,
        "author_id": user,
        "text": text,
        "entities": {"hashtags": [{"tag": tag} for tag in tags], "urls": [{"url": link}]},
    }
    facets = [{"features": [feature]} for feature in (*({"tag": t} for t in tags), {"uri": link})]
    commit = {
        "operation": "create",
        "collection": "app.bsky.feed.post",
        "rkey": name,
        "record": {"text": text, "createdAt": moment, "facets": facets},
    }
    status = {
        "uri": f"https://example.social/statuses/{name}",
        "created_at": moment,
        "visibility": "public",
        "account": {"url": f"https://example.social/@{user}", "acct": user},
        "content": f'<p>{text} <a href="{link}">link</a></p>',
        "tags": [{"name": tag} for tag in tags],
    }
    return {
        "Twitter v1.1": (v1, 3500),
        "Twitter v2": ({"data": v2, "includes": {"users": [{"id": user, "username": user}]}}, 2500),
        "Bluesky": ({"did": user, "time_us": 2 * 10**15, "kind": "commit", "commit": commit}, 900),
        "Mastodon": (status, 2500),
        "plain posts": ({"user": user, "time": moment, "text": text}, 0),
        "mapped JSON": (
            {"actor": {"id": user}, "at": moment, "uuid": name, "page": {"tags": tags}},
            0,
        ),
    }


def _padded(record: Record, size: int) -> str:
    unused = range((size - len(json.dumps(record))) // 32)
    return json.dumps(record | {f"unused_{number:03}": "x" * 14 for number in unused})


def _write_table(
    path: Path, events: list[Record], delimiter: str, spell: Callable[[str], str]
) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(events[0])
        writer.writerows(
            [each["id"], each["user"], spell(each["time"]), "|".join(each["concepts"])]
            for each in events
        )


def _files(path: Path, size: int) -> Iterator[tuple[str, int]]:
    """Write each kind of file to `path` in turn, and give its name and its number of records."""
    events = _events(size)
    lines = "".join(json.dumps(event) + "\n" for event in events).encode()
    for name, content in (
        ("JSON Lines", lines),
        ("JSON Lines, gzipped", gzip.compress(lines, 1)),
        ("JSON array", json.dumps(events).encode()),
    ):
        path.write_bytes(content)
        yield name, size
    for name, delimiter, spell in (
        ("CSV", ",", str),
        ("CSV, day-first dates", ";", lambda iso: f"{datetime.fromisoformat(iso):%d/%m/%Y %T}"),
        ("TSV", "\t", str),
    ):
        _write_table(path, events, delimiter, spell)
        yield name, size
    pq.write_table(pa.Table.from_pylist(events), path)
    yield "Parquet", size
    posts = [_posts(event) for event in events[: size // 20]]
    for name in posts[0]:
        path.write_text("".join(_padded(*post[name]) + "\n" for post in posts))
        yield name, len(posts)


def _rate(path: Path, options: ReadOptions, records: int) -> float:
    began = time.process_time()
    events = sum(len(chunk.batch.events) for chunk in read_file(path, options=options))
    seconds = time.process_time() - began
    if events != records:
        raise RuntimeError(f"{records:,} records gave {events:,} events")
    return records / seconds


def measure(size: int = 100_000) -> dict[str, float]:
    """Records per CPU-second by format, on `size` events and a twentieth as many posts."""
    collect_by_the_clock()  # as the commands do
    rates = {}
    with TemporaryDirectory() as folder:
        path = Path(folder, "records")
        for name, records in _files(path, size):
            options = _MAPPED if name == "mapped JSON" else ReadOptions()
            rates[name] = max(_rate(path, options, records) for _ in range(3))
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=100_000)
    for name, rate in measure(parser.parse_args().events).items():
        print(f"{name:<22}{rate:>12,.0f} records per CPU-second")


if __name__ == "__main__":
    main()
