"""Whether the servers are fit for the service: for `check`, and before a role starts."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from stream.admin.catalogue import check_catalogue, create_if_allowed
from stream.admin.controls import keep_stored_controls
from stream.admin.samples import sample_findings
from stream.broker.creation import falling_short, not_promised, spelt
from stream.broker.deadlines import update_released_topics
from stream.broker.internals.sessions import allows_session
from stream.broker.topics import Topics, is_denial, service_topics, wanted_configs
from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.values import spell_duration
from stream.store.connection import LEADER, Store
from stream.store.format import (
    UnsuitableStoreError,
    check_format,
    check_server,
    open_store,
    server_info,
)
from stream.store.lease import read_progress

# Every command that the service or its scripts run, with arguments enough to be parsed.
_REDIS_COMMANDS = (
    *(f"{name} KEY" for name in ("DEL", "EXISTS", "GET", "HGETALL", "LLEN", "TYPE", "UNLINK")),
    *(f"{name} KEY 0" for name in ("HDEL", "HGET", "HMGET", "RPUSH", "SADD", "SET", "SMISMEMBER")),
    *(f"{name} KEY 0 0" for name in ("GETRANGE", "HINCRBY", "HSET", "LRANGE")),
    "RENAME KEY KEY",
)
_LEASES = (6, 10, 15, 30, 45, 60, 120, 300)  # in seconds, to suggest
log = logging.getLogger(__name__)


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    message: str


def run_checks(settings: Settings) -> list[Finding]:
    return [*_or_error(lambda: _redis(settings)), *_or_error(lambda: _kafka(settings))]


def _or_error(checks: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from checks()
    except StreamError as error:
        yield Finding("error", str(error))


def _redis(settings: Settings) -> Iterator[Finding]:
    place = f"Redis at {settings.redis_address}"
    with closing(Store(settings)) as store:
        info = server_info(store)
        yield Finding("ok", f"{place} answers.")
        if not info:
            yield Finding("warning", f"{place} withholds INFO, so its settings are unchecked.")
        if info.get("aof_enabled") == 0:
            yield Finding(
                "warning",
                f"{place} has appendonly off, so a restart loses recent counts. Turn it on.",
            )
        for check in (Store.check_writable, check_server, check_format):
            try:
                check(store)
            except StreamError as error:
                yield Finding("error", str(error))
        if denied := store.run("permissions", [store.key(LEADER, "lease")], _REDIS_COMMANDS):
            commands = b", ".join(denied).decode()
            yield Finding("error", f"{place} denies {commands} on the keys {settings.name}:*.")


def _kafka(settings: Settings) -> Iterator[Finding]:
    with closing(Topics(settings)) as topics:
        yield Finding("ok", f"Kafka at {settings.kafka} answers.")
        for name in (*service_topics(settings), *settings.input_topics):
            yield from _topic(topics, name)
        yield from _or_error(lambda: _registry(settings))
        yield from map(Finding._make, check_catalogue(topics))
        yield _group(topics)
        if fault := _unfit_lease(topics):
            yield Finding("error", fault)
        yield _transactional_id(topics)


def _registry(settings: Settings) -> Iterator[Finding]:
    if registry := settings.registry:
        registry.check()
        yield Finding("ok", f"The schema registry at {registry.address} answers.")


def _topic(topics: Topics, name: str) -> Iterator[Finding]:
    settings = topics.settings
    needed = {"READ", "WRITE"}
    if name in (*settings.inputs, settings.dead_letters):
        needed = {"WRITE" if name == settings.dead_letters else "READ"}
    try:
        topic = topics.find(name)
    except StreamError as error:
        if not is_denial(error):
            raise
        yield _permission(f"topic {name}", needed)
        return
    if topic is None:
        yield Finding("error", topics.missing(name))
        return
    yield _permission(f"topic {name}", needed - set(topic.operations))
    configs = topics.configs(name)
    if not configs:
        yield Finding("warning", f"The config of {name} is withheld, so it is unchecked.")
    if fault := _loses_controls(settings, name, configs):
        yield Finding("error", fault)
    yield from (Finding("warning", fault) for fault in unsafe_configs(settings, name, configs))
    if lacking := falling_short(wanted_configs(settings).get(name, {}), configs):
        yield Finding("warning", f"{not_promised(name, lacking)} It lacks {spelt(lacking)}.")
    if fault := _keeps_too_long(settings, name, configs):
        yield Finding("warning", fault)
    if name in settings.inputs and "READ" in topic.operations:
        yield from _or_error(lambda: map(Finding._make, sample_findings(topics, name)))


def _keeps_too_long(settings: Settings, topic: str, configs: dict[str, str]) -> str | None:
    """As after the window was shortened: a topic keeps the retention that it was made with."""
    wanted = wanted_configs(settings).get(topic, {}).get("retention.ms")
    if not wanted or 0 <= (kept := int(configs.get("retention.ms") or 0)) <= int(wanted):
        return None
    how_long = spell_duration(kept / 1000) if kept > 0 else "records for good"
    return (
        f"{topic} keeps {how_long}, so a forgotten user's records stay past their deadline. "
        f"Set retention.ms to {wanted}."
    )


def _group(topics: Topics) -> Finding:
    group = topics.settings.group_id
    try:
        found = topics.ask(lambda admin: admin.describe_groups([group], None, True))
    except StreamError as error:
        if not is_denial(error):
            raise
        return _permission(f"group {group}", {"READ"})
    # Kafka lists no operations for a group that has never existed.
    operations = found[group].get("authorized_operations") or ["READ"]
    return _permission(f"group {group}", {"READ"} - set(operations))


def _unfit_lease(topics: Topics) -> str | None:
    """The lease is also the group's session time-out, which brokers hold to a range."""
    settings = topics.settings

    def allowed(seconds: float) -> bool:
        group, milliseconds = settings.group_id, int(seconds * 1000)
        return topics.ask(lambda admin: allows_session(admin, group, milliseconds))

    options = {name.replace(".", "_") for name in settings.kafka_options}
    try:
        if "session_timeout_ms" in options or allowed(settings.lease):
            return None
        fit = next(filter(allowed, _LEASES), None)
    except StreamError as error:
        if not is_denial(error):
            raise
        return None
    bound = "above its group.max" if fit and fit < settings.lease else "below its group.min"
    return (
        f"Kafka at {settings.kafka} refuses --lease {spell_duration(settings.lease)}, which is "
        f"{bound}.session.timeout.ms, so ingest cannot join its group. "
        + (f"Pass --lease {spell_duration(fit)}." if fit else "Change one of them.")
    )


def _transactional_id(topics: Topics) -> Finding:
    # Using the id would fence the leader, so it is only looked up, which WRITE allows too.
    identity, missing = topics.settings.publisher_id, set()
    try:
        topics.ask(lambda admin: admin.describe_transactions([identity]))
    except StreamError as error:
        missing = {"WRITE"} if is_denial(error) else set()
    return _permission(f"transactional id {identity}", missing)


def _permission(resource: str, missing: set[str]) -> Finding:
    if missing:
        return Finding("error", f"Missing {' and '.join(sorted(missing))} on the {resource}.")
    return Finding("ok", f"The {resource} can be used.")


def prepare(settings: Settings) -> None:
    """Reach both servers, check the store, and create the topics that are missing."""
    with closing(Store(settings)) as store:
        store.check_writable()
        try:
            open_store(store)
        except UnsuitableStoreError:
            # The error advises another name, which can then take the controls from their topic.
            with closing(Topics(settings)) as topics:
                keep_stored_controls(store, topics)
            raise
        kept = read_progress(store).kept
    faults = []
    if settings.intervals < kept:
        faults.append(
            f"--intervals was {kept} and is now {settings.intervals}. "
            "The older counts are kept for a week, in case that is a mistake."
        )
    with closing(Topics(settings)) as topics:
        topics.create_missing(service_topics(settings))
        update_released_topics(topics)
        create_if_allowed(topics, settings.items)
        for name in (*service_topics(settings), *settings.input_topics):
            topics.describe(name)
            configs = topics.configs(name)
            if fault := _loses_controls(settings, name, configs):
                raise StreamError(fault)
            faults += unsafe_configs(settings, name, configs)
    if faults:
        log.warning("%s", " ".join(faults))


def _loses_controls(settings: Settings, topic: str, configs: dict[str, str]) -> str | None:
    """More than a warning, since nothing would show the loss."""
    if topic != settings.controls or "delete" not in (policy := configs.get("cleanup.policy", "")):
        return None
    return (
        f"{topic} has cleanup.policy={policy}, so forgotten and hidden users would come back once "
        "Kafka has deleted their controls. Set it to compact."
    )


def unsafe_configs(settings: Settings, topic: str, configs: dict[str, str]) -> list[str]:
    """How a topic that someone else created could lose data. Unknown configs are no fault."""
    faults = []
    policy = configs.get("cleanup.policy")
    if topic in (settings.lists, settings.recommendations) and policy not in (None, "compact"):
        faults.append(f"{topic} has cleanup.policy={policy}, so lists expire. Set it to compact.")
    if topic in settings.inputs:
        window, kept = settings.interval * settings.intervals, int(configs.get("retention.ms", -1))
        if 0 <= kept < window * 1000:
            faults.append(
                f"{topic} keeps {spell_duration(kept / 1000)}, less than the window of "
                f"{spell_duration(window)}, so Redis could not be rebuilt from it. "
                f"Set retention.ms to {wanted_configs(settings)[settings.events]['retention.ms']}."
            )
        if int(configs.get("retention.bytes", -1)) >= 0:
            faults.append(f"{topic} has a retention.bytes, which may cut into the window.")
        if "compact" in (policy or ""):
            faults.append(
                f"{topic} is compacted, which keeps only each user's last event. "
                "Set cleanup.policy to delete."
            )
    return faults
