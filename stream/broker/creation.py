"""Creating a topic with as much of its configuration as the broker allows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kafka import errors

from stream.errors import StreamError
from stream.settings import Settings

_REFUSALS = (
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
    errors.PolicyViolationError,
)
# Without this, a topic would lose data, so it is not created at all.
_ESSENTIAL = "cleanup.policy"
_AT_STAKE = {
    "delete.retention.ms": "an item withdrawn by a null record can come back",
    "max.message.bytes": "a list or record over the broker's own limit cannot be written",
    "message.timestamp.type": "a future event is judged by when it is read, not when it arrived",
    "retention.ms": (
        "records stay as long as the broker chooses, which may be too short to rebuild Redis from, "
        "or past the deadline for erased data"
    ),
}
# Every other setting makes the broker roll, compact or delete in time.
_NO_DEADLINE = "there is no deadline for erased data to leave it"


def not_promised(topic: str, configs: Iterable[str]) -> str:
    """What a topic that lacks these settings costs."""
    losses = dict.fromkeys(_AT_STAKE.get(name, _NO_DEADLINE) for name in configs)
    return f"On {topic}, {'; and '.join(losses)}."


def falling_short(wanted: Mapping[str, str], actual: Mapping[str, str]) -> dict[str, str]:
    """The wanted settings that a topic does not meet. One that the broker withholds may be met."""

    def short(name: str, value: str) -> bool:
        if name == "max.message.bytes":
            return int(actual[name]) < int(value)
        if name.endswith((".ms", ".ratio")):
            return float(actual[name]) > float(value)
        return actual[name] != value

    # These have rules of their own, by which more can be better.
    judged = {name for name in wanted if actual.get(name)} - {
        _ESSENTIAL,
        "retention.ms",
        "delete.retention.ms",
    }
    return {name: value for name, value in wanted.items() if name in judged and short(name, value)}


def create_topic(
    settings: Settings,
    ask: Callable[[Callable[[Any], Any]], Any],
    name: str,
    wanted: Mapping[str, str],
) -> dict[str, str]:
    """Returns the settings that were left out because the broker refuses them."""

    def attempt(configs: Mapping[str, str], **options: bool) -> tuple[type, str]:
        request = {name: {"num_partitions": settings.partitions, "configs": dict(configs)}}
        reply = ask(lambda admin: admin.create_topics(request, raise_errors=False, **options))
        failure = errors.for_code(reply["topics"][0]["error_code"])
        return failure, reply["topics"][0]["error_message"] or failure.__name__

    failure, cause = attempt(accepted := dict(wanted))
    if failure in _REFUSALS:
        # Brokers word their refusals as they like, so each setting is tried in a dry run.
        accepted = {key: value for key, value in wanted.items() if key == _ESSENTIAL}
        for key, value in wanted.items():
            if attempt(accepted | {key: value}, validate_only=True)[0] not in _REFUSALS:
                accepted[key] = value
        failure, cause = attempt(accepted)
    if failure not in (errors.NoError, errors.TopicAlreadyExistsError):
        raise StreamError(
            f"Kafka at {settings.kafka} has no topic {name} and refused to create it ({cause}). "
            f"Have it created with {spelt(wanted)}."
        )
    return {key: value for key, value in wanted.items() if key not in accepted}


def spelt(configs: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in configs.items())
