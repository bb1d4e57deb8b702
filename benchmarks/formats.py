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
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer

from stream.events.decode import decode
from stream.events.files.read import read_file
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from stream.runtime import collect_by_the_clock
from stream.settings import Settings
from tests.events.registry.stand_in import VALUE, StandIn
from tests.events.registry.views import FORMATS, MAPPING, message_class, view_of

Record = dict[str, Any]

_START = 1_736_726_400  # 13 January 2025, which shows at once that the day comes first
_MAPPED = FieldMapping(user="actor.id", time="at", id="uuid", concepts={"tag": "page.tags"})
_PAGE_VIEWS = FieldMapping(
    user=["userId", "anonymousId"], time="timestamp", id="messageId", item="properties.url"
)
_WITHOUT_BOTS = _PAGE_VIEWS.model_copy(update={"skip": ("context.bot",)})
_PICKED = FieldMapping(
    user="user_pseudo_id",
    time="event_timestamp",
    item="event_params[?key=='page_location'].value.string_value",
    skip="event_name != 'page_view'",
)
_POLL = 10_000  # records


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
    }


def _mapped(event: Record, rng: random.Random) -> dict[str, tuple[Record, int, FieldMapping]]:
    """The event as others would write it, with the size to pad it to and its mapping."""
    name, user, moment = event["id"], event["user"], event["time"]
    tags = [concept.removeprefix("tag:") for concept in event["concepts"]]
    link = _link(rng)
    plain = {"actor": {"id": user}, "at": moment, "uuid": name, "page": {"tags": tags}}
    view = {
        "userId": user if rng.random() < 0.5 else None,
        "anonymousId": user,
        "timestamp": moment,
        "messageId": name,
        "properties": {"url": link},
    }
    pairs = {"page_title": "A story", "page_location": link, "page_referrer": link, "source": "a"}
    ga4 = {
        "user_pseudo_id": user,
        "event_timestamp": f"{datetime.fromisoformat(moment).timestamp():.0f}000000",
        "event_name": "page_view",
        "event_params": [{"key": k, "value": {"string_value": v}} for k, v in pairs.items()],
    }
    return {
        "mapped JSON": (plain, 0, _MAPPED),
        "mapped page views": (view, 0, _PAGE_VIEWS),
        "mapped page views of 1 KB": (view, 1000, _PAGE_VIEWS),
        "mapped with a condition": (view | {"context": {"bot": False}}, 0, _WITHOUT_BOTS),
        "mapped with JMESPath": (ga4, 0, _PICKED),
    }


def _link(rng: random.Random) -> str:
    """One of 2,000 stories. A quarter of the links are tagged, each in its own way."""
    story = f"https://example.org/news/2025/story-{rng.randrange(2000)}"
    return story if rng.random() < 0.75 else f"{story}?utm_source=a&gclid={rng.getrandbits(64):x}"


def _padded(record: Record, size: int) -> str:
    unused = range((size - len(json.dumps(record))) // 32)
    return json.dumps(record | {f"unused_{number:03}": "x" * 14 for number in unused})


def _lines(records: list[Record]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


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


def _files(path: Path, size: int) -> Iterator[tuple[str, int, FieldMapping | None]]:
    """Write each kind of file to `path` in turn, and give its name, its size and its mapping."""
    events = _events(size)
    lines, rng = _lines(events), random.Random(2)
    clicks = [event | {"concepts": None, "item": _link(rng)} for event in events]
    for name, content in (
        ("JSON Lines", lines),
        ("JSON Lines, links", _lines(clicks)),
        ("JSON Lines, gzipped", gzip.compress(lines, 1)),
        ("JSON array", json.dumps(events).encode()),
    ):
        path.write_bytes(content)
        yield name, size, None
    for name, delimiter, spell in (
        ("CSV", ",", str),
        ("CSV, day-first dates", ";", lambda iso: f"{datetime.fromisoformat(iso):%d/%m/%Y %T}"),
        ("TSV", "\t", str),
    ):
        _write_table(path, events, delimiter, spell)
        yield name, size, None
    yield "mapped TSV", size, FieldMapping(user="user", time="time", concepts={"tag": "concepts"})
    pq.write_table(pa.Table.from_pylist(events), path)
    yield "Parquet", size, None
    yield "mapped Parquet", size, FieldMapping(user="user", time="time", concepts={"a": "concepts"})
    shapes = [_mapped(event, rng) for event in events]
    for name, (_, _, mapping) in shapes[0].items():
        path.write_text("".join(_padded(*each[name][:2]) + "\n" for each in shapes))
        yield name, size, mapping
    posts = [_posts(event) for event in events[: size // 20]]
    for name in posts[0]:
        path.write_text("".join(_padded(*post[name]) + "\n" for post in posts))
        yield name, len(posts), None


def _rate(read: Callable[[], int], records: int) -> float:
    """The best of three. `read` gives the number of records that it has read."""
    seconds = []
    for _ in range(3):
        began = time.process_time()
        if (found := read()) != records:
            raise RuntimeError(f"{records:,} records gave {found:,}")
        seconds.append(time.process_time() - began)
    return records / min(seconds)


def _in_file(path: Path, options: ReadOptions) -> int:
    return sum(len(chunk.batch.events) for chunk in read_file(path, options=options))


def _in_polls(records: list[bytes], options: ReadOptions) -> int:
    return sum(
        len(decode(poll, time.time(), options).events)
        for poll in batched(records, _POLL, strict=False)
    )


def _deserialized(records: list[bytes], deserialize: Callable[..., object]) -> int:
    return sum(deserialize(record, VALUE) is not None for record in records)


def _registry_rates(size: int) -> Iterator[tuple[str, float]]:
    """We go on to the columns that are counted. The peer stops at an object for each record."""
    rng = random.Random(3)
    views = [view_of(event | {"item": _link(rng)}) for event in _events(size)]
    with closing(StandIn()) as registry:
        client = registry.client()
        options = Settings(schema_registry=registry.url, input=MAPPING).read_options
        peers = {
            "Avro": AvroDeserializer(client),
            "Protobuf": ProtobufDeserializer(message_class("news.Web.View"), {}, client),
            "JSON Schema": JSONDeserializer(None, schema_registry_client=client),
        }
        for name, serializer in FORMATS.items():
            records = list(map(serializer(client), views))
            yield name, _rate(partial(_in_polls, records, options), size)
            yield (
                f"{name}, confluent-kafka",
                _rate(partial(_deserialized, records, peers[name]), size),
            )


def measure(size: int = 100_000) -> dict[str, float]:
    """Records per CPU-second by format, on `size` events. Slow formats get fewer."""
    collect_by_the_clock()  # as the commands do
    rates = {}
    with TemporaryDirectory() as folder:
        path = Path(folder, "records")
        for name, records, mapping in _files(path, size):
            rates[name] = _rate(partial(_in_file, path, ReadOptions(mapping=mapping)), records)
    return rates | dict(_registry_rates(size // 5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=100_000)
    for name, rate in measure(parser.parse_args().events).items():
        print(f"{name:<30}{rate:>12,.0f} records per CPU-second")


if __name__ == "__main__":
    main()
