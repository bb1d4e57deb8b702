"""Keep each user's latest list of similar users in a dict, and print each change.

python examples/latest_lists.py [BROKERS [TOPIC]]
"""

import json
import sys

from kafka import KafkaConsumer


def main(brokers: str = "localhost:9092", topic: str = "signals.similar-users") -> None:
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=brokers,
        # Otherwise the lists of a refresh that was cut short would be read too.
        isolation_level="read_committed",
        # The dict starts empty, so the topic is read from its beginning, in no group.
        auto_offset_reset="earliest",
        # Started before the service, this would make the topic, and without compaction.
        allow_auto_create_topics=False,
    )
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
