"""Opening kafka-python's clients, and what a Kafka failure is reported as."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from pydantic import SecretStr

from stream.broker.internals.network import knows_topic_ids, open_network
from stream.broker.internals.polling import bound_polls
from stream.broker.login import token_options
from stream.broker.login.tokens import Tokens
from stream.errors import StreamError, UnavailableError
from stream.settings import Settings

_CLIENTS = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
_DEFAULTS = {
    "client_id": "signal-stream",
    "bootstrap_timeout_ms": 5000,
    "request_timeout_ms": 15_000,
    "reconnect_backoff_max_ms": 1000,
    "metadata_max_age_ms": 5000,  # added partitions are noticed this soon
    "metrics_enabled": False,
    # A batch larger than the limits on a fetch still comes, whole.
    "receive_message_max_bytes": 2**31 - 1,
}
# The promises rest on these, or they have a setting of their own.
_RESERVED = {
    *("acks", "auto_offset_reset", "bootstrap_servers", "enable_auto_commit", "enable_idempotence"),
    "allow_auto_create_topics",
    *("group_id", "isolation_level", "kafka_client", "partitioner", "transactional_id"),
    *("key_deserializer", "key_serializer", "value_deserializer", "value_serializer"),
}


def connect(settings: Settings, kind: Any, **ours: object) -> Any:
    """A client of one `kind`. The user's options override `ours`, except the reserved ones."""
    options = _DEFAULTS | ours | _user_options(settings) | {"bootstrap_servers": settings.kafka}
    options |= token_options(settings, options)
    networks: list[Any] = []

    def network(**config: object) -> Any:
        networks.append(open_network(**config))
        return networks[-1]

    with _bootstrap_failures() as failures:
        try:
            known = {name: options[name] for name in options.keys() & kind.DEFAULT_CONFIG.keys()}
            client = kind(kafka_client=network, **known)
        except Exception as error:
            # A constructor that fails leaves its network thread running.
            for opened in networks:
                opened.close()
            if isinstance(error, errors.KafkaTimeoutError):
                raise _cannot_connect(settings, options, failures) from error
            raise _explain(settings, error) from error
    if not knows_topic_ids(networks[-1]):
        client.close()
        raise no_topic_ids(settings)
    if kind is KafkaConsumer:
        bound_polls(client)
    return client


def no_topic_ids(settings: Settings) -> StreamError:
    pinned = "api_version" in _user_options(settings)
    return StreamError(
        f"Kafka at {settings.kafka} gives its topics no ids, so a topic that is made again could "
        "not be told from the old one. Use Kafka 2.8 or later, with an "
        "inter.broker.protocol.version to match, or another broker that has topic ids"
        + (", and remove api_version from kafka_options." if pinned else ".")
    )


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    """A block in which kafka-python's errors become ours."""
    try:
        yield
    except errors.KafkaError as error:
        raise _explain(settings, error) from error


def within[T](seconds: float, call: Callable[[], T]) -> T:
    """Run a call that has no time-out of its own. After a time-out, discard its client."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise errors.KafkaTimeoutError(f"no answer in {seconds:g} s") from None


def _user_options(settings: Settings) -> dict[str, Any]:
    known = {name for kind in _CLIENTS for name in kind.DEFAULT_CONFIG} - _RESERVED
    options = {
        name.replace(".", "_"): value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in settings.kafka_options.items()
    }
    for name in options.keys() - known:
        close = get_close_matches(name, known, 1)
        fault = f"is not an option of kafka-python. {f'Did you mean {close[0]}?' if close else ''}"
        if name in _RESERVED:
            fault = "is set by signal-stream. Remove it."
        raise StreamError(f"kafka_options: {name} {fault}".strip())
    return options


def _explain(settings: Settings, error: Exception) -> StreamError:
    place = f"Kafka at {settings.kafka}"
    name = type(error).__name__
    cause = str(error) if name in str(error) else f"{name}: {error}"
    if isinstance(error, errors.AuthorizationError):
        return StreamError(
            f"{place} denied a permission ({cause}). `signal-stream check` names it."
        )
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return StreamError(
            f"{place} refused --lease as a group's session time-out. "
            "`signal-stream check` names one that it takes."
        )
    if isinstance(error, errors.KafkaConfigurationError) or not isinstance(
        error, errors.KafkaError
    ):
        return StreamError(f"kafka_options cannot be used: {cause}.")
    return UnavailableError(f"{place} failed: {cause.rstrip('.')}.")


def _cannot_connect(
    settings: Settings, options: dict[str, Any], failures: list[str]
) -> StreamError:
    place, cause = f"Kafka at {settings.kafka}", " ".join(failures)
    login = "Check sasl_mechanism, sasl_plain_username and sasl_plain_password in kafka_options."
    if isinstance(tokens := options.get("sasl_oauth_token_provider"), Tokens):
        login = tokens.source.advice
        if "Sasl" in cause or "disconnected" in cause:
            tokens.discard()
    if "SaslAuthenticationFailed" in cause or "UnsupportedSaslMechanism" in cause:
        return StreamError(f"{place} refused the login. {login}")
    if "disconnected" in cause and "sasl_mechanism" in options:
        # The broker's answer is often lost, because it hangs up straight after giving it.
        return UnavailableError(
            f"{place} hung up, as it does once it has refused the login. {login}"
        )
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return StreamError(
            f"{place} has a certificate that cannot be verified ({failures[-1]}). "
            "Name its authority with ssl_cafile in kafka_options."
        )
    return UnavailableError(
        f"{place} cannot be reached ({failures[-1] if failures else 'no answer'}). Start it, or "
        "correct --kafka or the security_protocol in kafka_options; `signal-stream local` starts "
        "one for trying things out."
    )


@contextmanager
def _bootstrap_failures() -> Iterator[list[str]]:
    """kafka-python raises only a time-out when it cannot connect, and logs the reason."""
    failures: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple) and not str(record.msg).startswith("Bootstrap failed"):
            failures.extend(str(arg) for arg in record.args if isinstance(arg, Exception))
        return False

    logger = logging.getLogger("kafka.net.manager")
    logger.setLevel(logging.WARNING)
    logger.addFilter(note)
    try:
        yield failures
    finally:
        logger.removeFilter(note)
