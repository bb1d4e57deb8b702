"""The service's topics: making them, and asking where their partitions begin and end."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetSpec

from stream.broker.connection import connect, kafka_errors, no_topic_ids, within
from stream.broker.creation import create_topic, not_promised, spelt
from stream.broker.internals.offsets import ends_at_leaders
from stream.errors import StreamError, UnavailableError
from stream.offsets import Mark, Partition
from stream.settings import Settings

log = logging.getLogger(__name__)

DAY = 86_400
COMPACTION_LAG = DAY // 4
# Room for the longest list allowed, and for a record at the size limit with its headers.
MAX_MESSAGE_BYTES = 8 << 20
_CENTURY_MS = f"{36_500 * DAY}000"
_PATIENCE = 20
_ELECTION_SECONDS = 5


class Topic(NamedTuple):
    id: str
    partitions: list[Partition]
    operations: list[str]
    leaders: dict[Partition, int]  # the id of the broker that led each when it was described


def service_topics(settings: Settings) -> tuple[str, ...]:
    """The topics that `run` needs, and creates."""
    outputs = settings.lists, settings.recommendations, settings.dead_letters
    return settings.events, *outputs, settings.controls


def wanted_configs(settings: Settings) -> dict[str, dict[str, str]]:
    window = settings.interval * settings.intervals
    common = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
    # Long enough to rebuild Redis from, and stamped by a clock that producers cannot set.
    incoming = {"message.timestamp.type": "LogAppendTime"} | _gone_within(window + 7 * DAY)
    # An erased list goes within the lag of the next write, and deadlines.py sees to one.
    outgoing = {"cleanup.policy": "compact", "max.compaction.lag.ms": f"{COMPACTION_LAG}000"}
    return {
        settings.events: common | incoming,
        settings.posts: common | incoming,
        settings.lists: common | outgoing,
        settings.recommendations: common | outgoing,
        settings.dead_letters: common | _gone_within(14 * DAY),
        settings.controls: common | {"cleanup.policy": "compact"},
        # A null withdraws its item for good, so it has to stay.
        settings.items: common | {"cleanup.policy": "compact", "delete.retention.ms": _CENTURY_MS},
        settings.articles: common | incoming | {"cleanup.policy": "compact,delete"},
    }


def is_denial(error: StreamError) -> bool:
    return isinstance(error.__cause__, errors.AuthorizationError)


def _gone_within(seconds: int) -> dict[str, str]:
    """Kafka deletes whole segments, each by the time of its last record."""
    return {"retention.ms": f"{seconds - DAY}000", "segment.ms": f"{DAY // 2}000"}


class Topics:
    """An admin client. Every call may block, and raises only this project's errors."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._admin = connect(settings, KafkaAdminClient)

    def close(self) -> None:
        self._admin.close()

    def ask[T](self, question: Callable[[Any], T]) -> T:
        def persist() -> T:
            # A partition or a group has no leader for a moment after its creation or an election.
            deadline = time.monotonic() + _ELECTION_SECONDS
            while True:
                try:
                    return question(self._admin)
                except errors.RetriableError as error:
                    if (
                        isinstance(error, errors.KafkaConnectionError)
                        or time.monotonic() > deadline
                    ):
                        raise
                    time.sleep(0.1)

        with kafka_errors(self.settings):
            return within(_PATIENCE, persist)

    def find(self, name: str) -> Topic | None:
        return self._find_all([name])[name]

    def _find_all(self, names: Sequence[str]) -> dict[str, Topic | None]:
        answer = self.ask(lambda admin: admin.describe_topics(sorted(set(names))))
        found = {one["name"]: one for one in answer}
        return {name: self._as_topic(name, found[name]) for name in names}

    def _as_topic(self, name: str, found: Mapping[str, Any]) -> Topic | None:
        failure = errors.for_code(found["error_code"])
        if failure is errors.UnknownTopicOrPartitionError:
            return None
        if failure is not errors.NoError:
            with kafka_errors(self.settings):
                raise failure(name)
        if not found.get("topic_id"):
            raise no_topic_ids(self.settings)
        leaders = {
            Partition(name, p["partition_index"]): p["leader_id"] for p in found["partitions"]
        }
        return Topic(
            str(found["topic_id"]), sorted(leaders), found["authorized_operations"], leaders
        )

    def describe(self, name: str) -> Topic:
        return self.describe_all([name])[name]

    def describe_all(self, names: Sequence[str]) -> dict[str, Topic]:
        """In one request."""
        topics = {}
        for name, topic in self._find_all(names).items():
            if topic is None:
                raise UnavailableError(self.missing(name))
            topics[name] = topic
        return topics

    def missing(self, name: str) -> str:
        foreign = name in self.settings.input_topics
        way_out = "Correct --input" if foreign else "`signal-stream run` creates it when it starts"
        return f"Kafka at {self.settings.kafka} has no topic {name}. {way_out}."

    def create_missing(self, names: Iterable[str]) -> None:
        """Needs no right to create topics if they all exist."""
        for name in names:
            if self.find(name) is None:
                self._create(name)

    def _create(self, name: str) -> None:
        refused = create_topic(self.settings, self.ask, name, wanted_configs(self.settings)[name])
        log.info("Created topic %s", name)
        if refused:
            log.warning("Kafka refused %s. %s", spelt(refused), not_promised(name, refused))
        self.ask(lambda admin: admin.wait_for_topics([name]))
        self.ends(name)

    def configs(self, name: str) -> dict[str, str]:
        """A topic's configuration, or nothing where we may not read it."""
        resource = ConfigResource("topic", name)
        found = self.ask(lambda admin: admin.describe_configs([resource], config_filter="all"))
        return {key: entry["value"] for key, entry in found["topic"][name].items()}

    def ends(self, name: str, isolation: str = "read_committed") -> dict[Partition, Mark]:
        """Fresh from the brokers: the end of what a consumer may read."""
        return self.ends_of([self.describe(name)], isolation)

    def ends_of(
        self, topics: Iterable[Topic], isolation: str = "read_committed"
    ) -> dict[Partition, Mark]:
        """`ends` of topics that have only just been described, or a new partition is missed."""
        ids, leaders = dict[Partition, str](), dict[Partition, int]()
        for topic in topics:
            ids |= dict.fromkeys(topic.partitions, topic.id)
            leaders |= topic.leaders
        found = self.ask(lambda admin: ends_at_leaders(admin, leaders, isolation))
        if found is None:  # The slower way looks for the leaders, and waits out an election.
            found = self._offsets(dict.fromkeys(ids, OffsetSpec.LATEST), isolation)
        return {p: Mark(topic_id, found[p].offset) for p, topic_id in ids.items()}

    def input_ends(self) -> dict[Partition, Mark]:
        return self.ends_of(self.describe_all(self.settings.inputs).values())

    def starts(self, name: str) -> dict[Partition, int]:
        partitions = self.describe(name).partitions
        found = self._offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
        return {partition: entry.offset for partition, entry in found.items()}

    def oldest_time(self, partition: Partition) -> float | None:
        """The timestamp of the first record that a partition still holds, if it holds any."""
        timestamp: int = self._offsets({partition: 0})[partition].timestamp
        return timestamp / 1000 if timestamp >= 0 else None

    def offsets_at(self, name: str, when: float) -> dict[Partition, int]:
        """Of each partition, the first record from that Unix time on, or else the end."""
        ends = self.ends(name)
        found = self._offsets(dict.fromkeys(ends, max(int(when * 1000), 0)))
        return {p: one.offset if one.offset >= 0 else ends[p].offset for p, one in found.items()}

    def _offsets(
        self, specs: Mapping[Partition, int], isolation: str = "read_uncommitted"
    ) -> dict[Partition, Any]:
        request = {TopicPartition(*partition): spec for partition, spec in specs.items()}
        found = self.ask(lambda admin: admin.list_partition_offsets(request, isolation))
        return {Partition(*partition): entry for partition, entry in found.items()}
