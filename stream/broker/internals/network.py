"""The network client under each of kafka-python's clients."""

from typing import Any

from kafka.net.compat import KafkaNetClient


def open_network(**config: object) -> Any:
    network = KafkaNetClient(**config)
    # kafka-python drops this option, and the broker would make a topic with its own defaults.
    network.cluster.config["allow_auto_create_topics"] = False
    return network
