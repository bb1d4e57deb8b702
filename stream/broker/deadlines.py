"""Making erased data leave Kafka on time. A broker deletes and compacts only whole segments."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from kafka import TopicPartition
from kafka.admin import ConfigResource

from stream.broker.creation import spelt
from stream.broker.topics import COMPACTION_LAG, DAY, Topics, wanted_configs
from stream.errors import StreamError, UnavailableError

log = logging.getLogger(__name__)

_LOOK_EVERY = 10.0  # seconds between readings of the topics' configuration
_FIRST_TURN_WITHIN = 60.0
_TURNS_A_LAG = 12


def update_released_topics(topics: Topics) -> None:
    """Replace the settings that version 0.1.0 gave its topics, and leave those that others chose.

    Where that is not allowed, `check` names what is lacking.
    """
    settings = topics.settings
    incoming = {"retention.ms": f"{settings.interval * settings.intervals + 7 * DAY}000"}
    outgoing = {"max.compaction.lag.ms": f"{DAY}000"}
    for name, released in (
        (settings.events, incoming),
        (settings.posts, incoming),
        (settings.lists, outgoing),
        (settings.recommendations, outgoing),
        (settings.dead_letters, {"retention.ms": f"{14 * DAY}000"}),
    ):
        with suppress(StreamError):
            if _allows(topics, name, "ALTER_CONFIGS"):
                _update(topics, name, released)


def _update(topics: Topics, name: str, released: dict[str, str]) -> None:
    wanted = wanted_configs(topics.settings)[name]
    found = topics.ask(lambda admin: admin.describe_configs([ConfigResource("topic", name)]))
    chosen = {key: entry["value"] for key, entry in found["topic"][name].items()}
    if chosen.get("max.message.bytes") != wanted["max.message.bytes"] or "segment.ms" in chosen:
        return
    changes = {key: wanted[key] for key, value in released.items() if chosen.get(key) == value}
    changes |= {key: wanted[key] for key in wanted.keys() & {"segment.ms"}}
    if changes:
        resource = ConfigResource("topic", name, changes)
        if topics.ask(lambda admin: admin.alter_configs([resource]))["topic"][name] == "OK":
            log.info("Set %s on %s", spelt(changes), name)


class Upkeep:
    """The leader's regular work on the topics. `roll` writes to every partition of one."""

    def __init__(self, topics: Topics, roll: Callable[[str], None]) -> None:
        self._topics, self._roll = topics, roll
        self._began, self._next_look = time.monotonic(), 0.0
        settings = topics.settings
        self._trimmed = [settings.events, settings.posts, settings.dead_letters]
        self._done_at: dict[str, float] = {}

    def tick(self) -> None:
        if time.monotonic() < self._next_look:
            return
        settings, pause = self._topics.settings, _LOOK_EVERY
        for name in (settings.lists, settings.recommendations):
            lag = _seconds(self._topics.configs(name).get("max.compaction.lag.ms"))
            if self._is_due(name, lag):
                self._roll(name)
            pause = min(pause, lag / _TURNS_A_LAG)
        for name in list(self._trimmed):
            try:
                if _allows(self._topics, name, "DELETE"):
                    self._trim(name)
            # This only hastens what the broker would do, so it must not stop the leader.
            except UnavailableError:
                continue
            except StreamError:  # denied, and asking again would fill the broker's audit log
                self._trimmed.remove(name)
        self._next_look = time.monotonic() + pause

    def _is_due(self, name: str, limit: float) -> bool:
        """A leader that is often restarted must get its turn too."""
        now, period = time.monotonic(), min(limit, COMPACTION_LAG) / _TURNS_A_LAG
        if name in self._done_at:
            due = now >= self._done_at[name] + period
        else:
            due = now >= self._began + min(period, _FIRST_TURN_WITHIN)
        if due:
            self._done_at[name] = now
        return due

    def _trim(self, name: str) -> None:
        """Delete the records past the retention, which a long segment would keep."""
        topics = self._topics
        configs = topics.configs(name)
        retention = _seconds(configs.get("retention.ms"))
        # A producer's own timestamp may be old when the record is new.
        stamped = configs.get("message.timestamp.type") == "LogAppendTime"
        if (
            (stamped or name == topics.settings.dead_letters)
            and configs.get("cleanup.policy") == "delete"
            and math.isfinite(retention)
            and self._is_due(name, retention)
            and (now := _broker_time(topics))
        ):
            firsts = topics.offsets_at(name, now - retention)
            offsets = {TopicPartition(*partition): offset for partition, offset in firsts.items()}
            topics.ask(lambda admin: admin.delete_records(offsets))


def _broker_time(topics: Topics) -> float | None:
    """When the leader's last transaction began, which is at most one `roll` ago.

    Deleting by this machine's clock would empty the topic if that clock jumped forward.
    """
    identity = topics.settings.publisher_id
    found = topics.ask(lambda admin: admin.describe_transactions([identity]))
    began: int = found[identity].transaction_start_time_ms
    return began / 1000 if began > 0 else None


def _allows(topics: Topics, name: str, operation: str) -> bool:
    topic = topics.find(name)
    return topic is not None and operation in topic.operations


def _seconds(milliseconds: str | None) -> float:
    """Infinite for no limit, and for one that the broker withholds."""
    return int(milliseconds) / 1000 if milliseconds and int(milliseconds) >= 0 else math.inf
