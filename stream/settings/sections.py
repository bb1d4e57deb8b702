"""Every setting, with its default and its line of help. A section is a panel of the help."""

import codecs
import re
from ipaddress import ip_network
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator
from pydantic_settings import NoDecode

from stream.events.catalogue.mapping import CatalogueMapping
from stream.events.mapping import FieldMapping
from stream.events.options import Format, ReadOptions
from stream.events.times import Spelling
from stream.settings.redis_url import RedisUrl
from stream.settings.registry import Registering
from stream.settings.values import (
    Brokers,
    Duration,
    Interval,
    KafkaName,
    KafkaNames,
    KafkaOptions,
    Names,
    Section,
    setting,
)

if TYPE_CHECKING:
    from stream.pipeline.recommend.config import RecommendConfig


def _ray_address(address: str) -> str:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d+)", address.strip())
    if not match or int(match[1]) > 65535:
        raise ValueError(
            "should be the HOST:PORT of the head node, as `ray start --head` prints it"
        )
    return match[0]


class Servers(Section):
    kafka: Brokers = setting("localhost:9092", "Kafka brokers, as HOST:PORT with commas.")
    redis: RedisUrl = setting(
        "redis://localhost:6379", "Redis URL; rediss:// for TLS, redis+sentinel:// for Sentinel."
    )
    ray: Annotated[str, AfterValidator(_ray_address)] | None = setting(
        None, "HOST:PORT of a Ray cluster for refresh to work on. No other command uses it."
    )
    name: KafkaName = setting("signals", "Prefix of the Redis keys, the topics and the group.")
    kafka_options: KafkaOptions = setting(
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
    kinds: Names = setting(
        (), "Kinds of concept to compare, with commas; else all but type, and item where alone."
    )
    search: Literal["exact", "fast"] = setting(
        "exact", "exact, or fast: linear time for very many users, missing up to 5% of neighbours."
    )
    threads: int | None = setting(None, "Threads for the model; else one a core.", ge=1)


class Timing(Section):
    grace: Duration = setting("1m", "How far past an interval's end the stream goes to close it.")
    idle: Duration = setting("30s", "Silence after which the wall clock moves the stream's time.")
    every: Duration = setting("15m", "Time between refreshes while no interval closes.")
    rest: int = setting(9, "After such a refresh, wait this many times as long as it took.", ge=0)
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
    controls_topic: KafkaName | None = setting(
        None, "Topic that keeps forget, hide and show for good; else NAME.controls."
    )
    items_topic: KafkaName | None = setting(None, "Topic of the catalogue; else NAME.items.")
    articles_topic: KafkaName | None = setting(
        None, "Topic of the pages that enrich read; else NAME.articles."
    )
    group: KafkaName | None = setting(None, "Consumer group; else NAME.")
    transactional_id: KafkaName | None = setting(None, "Transactional id; else NAME.refresh.")
    partitions: int = setting(6, "Partitions of each topic that is created.", ge=1)
    shards: int = setting(16, "Parts that the store is split into, by user.", ge=1, le=1024)


def _kind(written: str) -> str:
    kind = written.strip().casefold().removesuffix(":")
    if ":" in kind or "," in kind:
        raise ValueError("should be one kind of concept, such as item, tag or topic")
    return kind


class Recommending(Section):
    recommend: Annotated[str, AfterValidator(_kind)] = setting(
        "item", "The kind of concept to recommend, such as item or tag."
    )
    top_items: int = setting(20, "Items recommended to a user.", ge=1, le=200)
    item_max_age: int = setting(
        7, "Intervals without a share after which an item is left out.", ge=1, le=1024
    )
    name_sharers: bool = setting(
        False, "Name an item's sharers, and items in because. On clicks this tells who read what."
    )

    @property
    def recommend_config(self) -> RecommendConfig:
        # Importing the model takes most of a second, which commands without it should not pay.
        from stream.pipeline.recommend.config import RecommendConfig

        return RecommendConfig(self.recommend, self.top_items, self.item_max_age, self.name_sharers)


def _encoding(name: str) -> str:
    try:
        b" ".decode(name, errors="ignore")
    except LookupError:
        raise ValueError("should be a text encoding, such as utf-8 or windows-1252") from None
    return codecs.lookup(name).name


def _column_names(value: object) -> object:
    """Unlike other lists, this keeps blanks and repeats, which stand for unused columns."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    return [name.strip() for text in texts for name in text.split(",")]


def _separator(written: str) -> str:
    """Shells make a tab or a control code hard to type, so \\t and \\x01 serve too."""
    separator = {"tab": "\t", "space": " "}.get(written.lower(), written).replace("\\t", "\t")
    separator = re.sub(
        r"\\(?:x|u00|0(?=0))([01][0-9a-fA-F])", lambda code: chr(int(code[1], 16)), separator
    )
    if not re.fullmatch(r'[^"\r\n]{1,8}', separator):
        raise ValueError("should be 1 to 8 characters, with no quote or line break, or tab")
    return separator


class Reading(Registering):
    input_topics: KafkaNames = setting(
        (), "A further topic to read, and never write to. Repeatable.", flag="--input"
    )
    input: FieldMapping | None = setting(
        None, "Where the fields of an event are in the records of files and of --input.", flag=None
    )
    catalogue: CatalogueMapping | None = setting(
        None, "Where the fields of an item are in the records of the catalogue.", flag=None
    )
    format: Format = setting(
        "auto",
        "For records that do not show theirs: twitter-user-compliance or twitter-tweet-compliance. "
        "Or insist on twitter-v1, twitter-v2, bluesky or mastodon.",
    )
    day_first: bool = setting(False, "Read 03/04/2025 as 3 April.")
    month_first: bool = setting(False, "Read 03/04/2025 as March 4.")
    encoding: Annotated[str, AfterValidator(_encoding)] | None = setting(
        None, "Encoding of a file that is not Unicode, such as windows-1252."
    )
    columns: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_column_names)] = setting(
        (), "The columns of a table with no header, in order, such as user,item,rating,time."
    )
    separator: Annotated[str, AfterValidator(_separator)] | None = setting(
        None, "What is between a table's cells, such as :: or tab; else the usual one that fits."
    )

    @model_validator(mode="after")
    def _one_order(self) -> Self:
        if self.day_first and self.month_first:
            raise ValueError("--day-first and --month-first exclude each other")
        return self

    @property
    def read_options(self) -> ReadOptions:
        """For files. `on_topic` gives the one for a topic."""
        times: Spelling = (
            "day-first" if self.day_first else "month-first" if self.month_first else "any"
        )
        return ReadOptions(
            self.format,
            self.input,
            times,
            self.encoding,
            self.columns,
            self.separator,
            registry=self.registry,
        )


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,}", written := token.get_secret_value().strip()):
        raise ValueError(
            "should be 16 or more ASCII characters with no space, as from `openssl rand -hex 16`"
        )
    return SecretStr(written)


class Serving(Section):
    port: int = setting(
        8080, "Port of the dashboard, the API and the metrics; 0 for a free one.", ge=0, le=65535
    )
    host: str = setting(
        "127.0.0.1", "Address to listen on. Any but loopback needs STREAM_TOKEN.", min_length=1
    )
    token: Annotated[SecretStr, AfterValidator(_token)] | None = setting(
        None, "Bearer token that the API and the metrics then require.", flag=None
    )
    allowed_hosts: Names = setting((), "Further names that the Host header may hold, with commas.")
    metrics_port: int | None = setting(
        None, "Port for the metrics and health of a role run alone; else none.", ge=0, le=65535
    )
    stuck_after: Duration = setting(
        "2m", "Pause in a role's loop that fails /healthz; refresh gets ten times it.", ge=1
    )


def _networks(networks: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(ip_network(network)) for network in networks)
    except ValueError:
        raise ValueError("should be addresses or networks, such as 10.1.0.0/16") from None


def _websocket_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0 or parts.fragment:
        raise ValueError("should be a URL such as wss://HOST/subscribe")
    return url


class Feeding(Section):
    jetstream: Annotated[str, AfterValidator(_websocket_url)] = setting(
        "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
        "The Jetstream that `feed` follows.",
    )


class Enriching(Feeding):
    entity_model: str = setting(
        "dslim/bert-base-NER", "Named-entity model: a name on Hugging Face, or a folder."
    )
    topic_model: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "Sentence-embedding model that picks topics."
    )
    sentiment_model: str = setting(
        "cross-encoder/nli-MiniLM2-L6-H768", "Entailment (NLI) model that finds opinions."
    )
    languages: Names = setting("en", "Languages that the models read, with commas.")
    sentiment: bool = setting(True, "Add pro: and con: for a post's opinions of its entities.")
    quantise: bool = setting(True, "Run the models with 8-bit weights.")
    article_words: int = setting(1000, "Words of an article that are read.", ge=1, le=10_000)
    fetch: bool = setting(True, "Fetch linked articles; else read only what the post holds.")
    fetch_timeout: Duration = setting("10s", "How long a site may take to send a page.", gt=0)
    fetch_per_host: int = setting(2, "Requests to one host at a time.", ge=1, le=16)
    fetch_expiry: Duration = setting("6h", "How long an article is remembered.")
    fetch_private: Annotated[Names, AfterValidator(_networks)] = setting(
        (), "Private networks that links may lead to, such as 10.1.0.0/16; else none."
    )
