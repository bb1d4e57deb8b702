"""A token that all of a process's connections share, renewed before it expires."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import SecretStr

from stream.errors import StreamError

log = logging.getLogger(__name__)

# kafka-python logs in again at 85% of a token's life or later, and must get a new one then.
_RENEW_AT = 0.75


class Token(NamedTuple):
    value: SecretStr
    seconds: float  # until it expires


class TokenSource(Protocol):
    @property
    def advice(self) -> str:
        """What to check when the broker refuses a token."""

    @property
    def extensions(self) -> tuple[tuple[str, str], ...]: ...

    def fetch(self) -> Token:
        """Blocks for a few seconds at most. Raises UnavailableError if waiting may help."""

    def __hash__(self) -> int: ...


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: TokenSource, now: Callable[[], float] = time.time) -> None:
        self.source, self._now = source, now
        self._lock = threading.Lock()
        self._value, self._renew_at, self._expires_at = SecretStr(""), 0.0, 0.0

    def current(self) -> SecretStr:
        with self._lock:
            if (asked_at := self._now()) >= self._renew_at:
                try:
                    self._value, seconds = self.source.fetch()
                    self._expires_at = asked_at + seconds
                except StreamError as error:
                    if self._now() >= self._expires_at:
                        raise
                    log.warning("%s Using the last token while it lasts", error)
                self._renew_at = asked_at + _RENEW_AT * (self._expires_at - asked_at)
            return self._value

    def discard(self) -> None:
        """The broker refused it."""
        with self._lock:
            self._renew_at = self._expires_at = 0

    def token(self) -> str:
        """For kafka-python's network thread, which tries again after an error of its own."""
        try:
            return self.current().get_secret_value()
        except StreamError as error:
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return dict(self.source.extensions)
