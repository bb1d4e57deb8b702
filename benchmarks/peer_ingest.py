"""Other ways to count the same topic in Redis: `python -m benchmarks.peer_ingest WAY ...`.

They do less than `ingest`: no validation, no normalising, no ids, and a crash counts twice.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import orjson
import redis

DAY = 86_400
INCREMENT = """
for key, fields in pairs(cjson.decode(ARGV[1])) do
  for field, amount in pairs(fields) do redis.call('HINCRBY', key, field, amount) end
end
"""

Totals = dict[str, Counter[str]]


def add_up(events: Iterable[dict[str, Any]]) -> Totals:
    totals: Totals = {}
    for event in events:
        if "item" in event:
            second, concepts = event["time"] // 1000, (event["item"],)
        else:
            second, concepts = datetime.fromisoformat(event["time"]).timestamp(), event["concepts"]
        key = f"peer:{int(second) // DAY}"
        if (fields := totals.get(key)) is None:
            fields = totals[key] = Counter()
        user = event["user"]
        for concept in concepts:
            field = f"{user}\t{concept}"
            fields[field] = fields.get(field, 0) + 1
    return totals


def by_pipeline(client: redis.Redis, totals: Totals) -> None:
    pipeline = client.pipeline(transaction=False)
    for key, fields in totals.items():
        for field, amount in fields.items():
            pipeline.hincrby(key, field, amount)
    pipeline.execute()


def by_script(client: redis.Redis, totals: Totals) -> None:
    client.eval(INCREMENT, 0, orjson.dumps(totals))


def quix(kafka: str, topic: str, client: redis.Redis, write: Callable[..., None]) -> None:
    from quixstreams import Application
    from quixstreams.sinks import BatchingSink, SinkBatch

    class Increments(BatchingSink):
        def write(self, batch: SinkBatch) -> None:
            write(client, add_up(item.value for item in batch))
            client.incrby("peer:events", batch.size)

    app = Application(
        kafka,
        consumer_group=f"quix-{write.__name__}",
        auto_offset_reset="earliest",
        commit_interval=1.0,
        commit_every=20_000,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(topic, key_deserializer="bytes")).sink(Increments())
    app.run()


def poll_loop(kafka: str, topic: str, client: redis.Redis) -> None:
    from kafka import KafkaConsumer

    consumer = KafkaConsumer(
        topic, bootstrap_servers=kafka, auto_offset_reset="earliest", max_poll_records=5000
    )
    while True:
        for records in consumer.poll(1000).values():
            by_pipeline(client, add_up(json.loads(record.value) for record in records))
            client.incrby("peer:events", len(records))


def consume_loop(kafka: str, topic: str, client: redis.Redis) -> None:
    from confluent_kafka import Consumer

    options = {"bootstrap.servers": kafka, "group.id": "bare", "auto.offset.reset": "earliest"}
    consumer = Consumer(options | {"fetch.queue.backoff.ms": 10})
    consumer.subscribe([topic])
    while True:
        if records := consumer.consume(20_000, 1):
            by_script(client, add_up(orjson.loads(record.value()) for record in records))
            client.incrby("peer:events", len(records))


if __name__ == "__main__":
    way, kafka, url, topic = sys.argv[1:]
    client = redis.Redis.from_url(url)
    if loop := {"poll": poll_loop, "confluent": consume_loop}.get(way):
        loop(kafka, topic, client)
    else:
        quix(kafka, topic, client, {"pipeline": by_pipeline, "script": by_script}[way])
