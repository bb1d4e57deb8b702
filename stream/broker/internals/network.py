"""The network client under each of kafka-python's clients."""

from typing import Any

from kafka.net.compat import KafkaNetClient
from kafka.protocol.metadata import MetadataRequest

_FIRST_WITH_TOPIC_IDS = 10  # of the versions of that request


def open_network(**config: object) -> Any:
    network = KafkaNetClient(**config)
    # kafka-python drops this option, and the broker would make a topic with its own defaults.
    network.cluster.config["allow_auto_create_topics"] = False
    return network


def knows_topic_ids(network: Any) -> bool:
    """Whether the protocol that the client and the broker have agreed on carries them."""
    versions = network._manager.broker_version_data
    return bool(versions.api_version(MetadataRequest) >= _FIRST_WITH_TOPIC_IDS)
