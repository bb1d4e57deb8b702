"""Keep each user's latest list of similar users in a dict, and print each change.

python examples/latest_lists.py [BROKERS [TOPIC]]
"""

import json
import sys

from kafka import KafkaConsumer


def main(brokers: str = "localhost:9092", topic: str = "signals.similar-users") -> None:
    consumer = KafkaConsumer(
        bootstrap_servers=brokers,
        # Otherwise the lists of a refresh that was cut short would be read too.
        isolation_level="read_committed",
        # The dict starts empty, so the topic is read from its beginning, in no group.
        auto_offset_reset="earliest",
    )
    # Subscribing to a missing topic can make the broker create it, and without compaction.
    if topic not in consumer.topics():
        sys.exit(f"{brokers} has no topic {topic}. `signal-stream run` creates it.")
    consumer.subscribe([topic])
    latest: dict[str, list[str]] = {}
    for record in consumer:
        user = record.key.decode()
        if record.value is None:
            latest.pop(user, None)  # forgotten, or no longer in the window
        else:
            latest[user] = [entry["user"] for entry in json.loads(record.value)["similar"]]
        print(json.dumps([user, latest.get(user)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
