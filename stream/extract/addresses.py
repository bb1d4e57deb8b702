"""Which addresses a stranger's link may lead to."""

import errno
import socket
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, although some versions of `ipaddress` say that they are.
_SPECIAL = [
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("2002::/16"),  # 6to4, which can wrap a private address
    ip_network("3fff::/20"),  # documentation
]


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    special = any(address in network for network in _SPECIAL)
    return address.is_global and not address.is_multicast and not special


def guarded_sockets(private: Iterable[str]) -> Callable[[Any], socket.socket]:
    """Makes the socket for an entry of `getaddrinfo`, if it is public or in a `private` network.

    This is the last step before connecting. No spelling of a host, redirect or second answer
    from DNS comes between the check and the connection.
    """
    allowed = [ip_network(network) for network in private]

    def open_socket(entry: Any) -> socket.socket:
        family, kind, protocol, _, (host, *_) = entry
        address = ip_address(host)
        if not is_public(address) and not any(address in network for network in allowed):
            raise NotPublicError(errno.EACCES, "not a public address")
        return socket.socket(family, kind, protocol)

    return open_socket


class NotPublicError(OSError):
    """An OSError, so that the client goes on to the host's other addresses."""
