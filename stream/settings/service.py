"""The settings of the main job. A section is a panel of the help."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from stream.settings.values import (
    Brokers,
    Duration,
    Interval,
    KafkaName,
    Names,
    RedisUrl,
    Section,
    setting,
)


def _ray_address(address: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d+)", address.strip())
    if not match or int(match[1]) > 65535:
        raise ValueError(
            "should be the HOST:PORT of the head node, as `ray start --head` prints it"
        )
    return match[0]


class Servers(Section):
    kafka: Brokers = setting("localhost:9092", "Kafka brokers, as HOST:PORT with commas.")
    redis: RedisUrl = setting("redis://localhost:6379", "Redis URL; rediss:// for TLS.")
    ray: Annotated[str, AfterValidator(_ray_address)] | None = setting(
        None, "HOST:PORT of a Ray cluster for refresh to work on. No other command uses it."
    )
    name: KafkaName = setting("signals", "Prefix of the Redis keys, the topics and the group.")
    kafka_options: dict[str, Any] = setting(
        {}, "Further kafka-python options, such as TLS and SASL.", flag=None, repr=False
    )
    log_format: Literal["auto", "text", "json"] = setting(
        "auto", "text, json, or auto: text on a terminal and JSON otherwise."
    )


class Model(Section):
    interval: Interval = setting("1d", "Length of an interval.")
    intervals: int = setting(64, "Intervals in the window.", ge=1, le=1024)
    similarity: Literal["multiscale", "f1", "f2", "tfidf"] = setting(
        "multiscale", "How users are compared: multiscale, f1, f2 or tfidf."
    )
    level: int = setting(3, "The Haar approximation has 2^level coefficients.", ge=0)
    top: int = setting(20, "Users in a list.", ge=1, le=1000)
    min_active: int = setting(2, "Intervals with counts that a user needs to be listed.", ge=1)
    kinds: Names = setting((), "Kinds of concept to compare, with commas; else all but item.")
    search: Literal["exact", "fast"] = setting(
        "exact", "exact, or fast: linear time for very many users, missing a few neighbours."
    )
    threads: int | None = setting(None, "Threads for the model; else one a core.", ge=1)


class Timing(Section):
    grace: Duration = setting("1m", "How far past an interval's end the stream goes to close it.")
    idle: Duration = setting("30s", "Silence after which the wall clock moves the stream's time.")
    every: Duration = setting("15m", "Time between refreshes while no interval closes.")
    preview: bool = setting(True, "Include the open interval in refreshes between closes.")
    accept_gap: bool = setting(False, "Publish although part of the window is lost for good.")
    lease: Duration = setting("10s", "How long a silent copy keeps its share of the work.", ge=1)


class Storage(Section):
    events_topic: KafkaName | None = setting(None, "Topic of events; else NAME.events.")
    lists_topic: KafkaName | None = setting(None, "Topic of lists; else NAME.similar-users.")
    recommendations_topic: KafkaName | None = setting(
        None, "Topic of recommendations; else NAME.recommendations."
    )
    posts_topic: KafkaName | None = setting(None, "Topic of posts to enrich; else NAME.posts.")
    dead_letters_topic: KafkaName | None = setting(
        None, "Topic of bad records; else NAME.dead-letters."
    )
    group: KafkaName | None = setting(None, "Consumer group; else NAME.")
    transactional_id: KafkaName | None = setting(None, "Transactional id; else NAME.refresh.")
    partitions: int = setting(6, "Partitions of each topic that is created.", ge=1)
    shards: int = setting(16, "Parts that the store is split into, by user.", ge=1, le=1024)
