"""The catalogue's part of `check` and of start-up. It is optional, so little here is an error."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from stream.broker.catalogue.follower import CatalogueFollower
from stream.broker.topics import Topics, is_denial, wanted_configs
from stream.errors import StreamError, UnavailableError

log = logging.getLogger(__name__)

type Verdict = tuple[Literal["ok", "warning", "error"], str]

_YEAR_IN_MS = 365 * 86_400_000
_REASONS_NAMED = 3


def create_if_allowed(topics: Topics, name: str) -> None:
    try:
        topics.create_missing([name])
    except UnavailableError:
        raise
    except StreamError as error:
        log.info("Going on without the optional topic %s. %s", name, error)


def check_catalogue(topics: Topics) -> Iterator[Verdict]:
    name = topics.settings.items
    if obstacle := _obstacle(topics):
        if topics.settings.items_topic:
            yield "error", f"--items-topic names a catalogue, but {obstacle}."
        else:
            yield "ok", f"There is no catalogue, which is optional: {obstacle}."
        return
    yield from (("warning", fault) for fault in _unsafe_configs(topics))
    with closing(CatalogueFollower(topics)) as follower:
        follower.catch_up()
        items, rejected = len(follower.table), follower.rejected
    yield "ok", f"The topic {name} can be used. Items in the catalogue: {items:,}."
    if rejected:
        reasons = "; ".join(f"{why} ({n:,})" for why, n in rejected.most_common(_REASONS_NAMED))
        yield "warning", f"Bad records on {name}: {rejected.total():,}. Most often: {reasons}."


def _obstacle(topics: Topics) -> str | None:
    name = topics.settings.items
    try:
        if not (topic := topics.find(name)):
            return f"the topic {name} does not exist"
        if "READ" in topic.operations:
            return None
    except StreamError as error:
        if not is_denial(error):
            raise
    return f"READ is missing on the topic {name}"


def _unsafe_configs(topics: Topics) -> Iterator[str]:
    name = topics.settings.items
    configs, wanted = topics.configs(name), wanted_configs(topics.settings)[name]
    policy = configs.get("cleanup.policy", "compact")
    if "delete" in policy and configs.get("retention.ms") != "-1":
        yield f"{name} has cleanup.policy={policy}, so items expire. Set it to compact."
    if "compact" in policy and int(configs.get("delete.retention.ms", _YEAR_IN_MS)) < _YEAR_IN_MS:
        yield (
            f"{name} drops null values after a while, so an item withdrawn by one would come back. "
            f"Set delete.retention.ms to {wanted['delete.retention.ms']}."
        )
