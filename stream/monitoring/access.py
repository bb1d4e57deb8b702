"""Where the HTTP ports listen, and whom they answer."""

import errno
import secrets
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple, Self

from stream.errors import StreamError
from stream.settings import Settings

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


class Denial(NamedTuple):
    status: int
    reason: str


def listen(settings: Settings, port: int, flag: str) -> socket.socket:
    """A listening socket on --host. Refuses to expose the service without a token."""
    host = settings.host.strip("[]")
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not ip_address(address[0]).is_loopback and not settings.token:
            raise StreamError(
                f"--host {host} would show users' interests to anyone who can reach it. "
                "Set STREAM_TOKEN to a secret, such as one from `openssl rand -hex 16`."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
        # Connections inherit it. Without it each reply's body waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise StreamError(
                f"Port {port} on {host} is taken. Stop what listens there, "
                f"or choose another with {flag} (0 takes a free one)."
            ) from None
        raise StreamError(
            f"Cannot listen on {host}, port {port}: {error}. Correct --host or {flag}."
        ) from None


def url_of(listener: socket.socket) -> str:
    return f"http://{_host_of(listener)}:{listener.getsockname()[1]}"


@dataclass(frozen=True)
class Gate:
    hosts: frozenset[str] | None  # None for any
    token: bytes | None

    @classmethod
    def of(cls, settings: Settings, listener: socket.socket) -> Self:
        """On loopback the Host header must be known, or any web page could read the API by
        pointing a name of its own at this machine. Elsewhere the token prevents that.
        """
        names = [*_LOOPBACK_NAMES, _host_of(listener), settings.host, *settings.allowed_hosts]
        checked = ip_address(listener.getsockname()[0]).is_loopback or settings.allowed_hosts
        return cls(
            frozenset(map(_without_port, names)) if checked else None,
            settings.token.get_secret_value().encode() if settings.token else None,
        )

    def check_host(self, host: str) -> Denial | None:
        if self.hosts is None or _without_port(host) in self.hosts:
            return None
        return Denial(421, "The Host header names another server. Add it to --allowed-hosts.")

    def check(self, host: str, authorization: str) -> Denial | None:
        scheme, _, given = authorization.partition(" ")
        known = self.token is None or (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self.token)
        )
        unknown = Denial(401, "Send the value of STREAM_TOKEN as `Authorization: Bearer TOKEN`.")
        return self.check_host(host) or (None if known else unknown)


def _host_of(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return f"[{host}]" if listener.family == socket.AF_INET6 else str(host)


def _without_port(host: str) -> str:
    name, _, port = host.lower().rpartition(":")
    return name if name and port.isdigit() else host.lower()
