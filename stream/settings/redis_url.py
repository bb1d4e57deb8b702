"""The URL of one Redis, of a cluster's node, or of the sentinels that know the primary."""

import re
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import AfterValidator, SecretStr

SENTINEL_FORM = "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE"
_SENTINEL_PORT = 26379


class Sentinels(NamedTuple):
    addresses: list[tuple[str, int]]
    service: str
    login: dict[str, str]  # the sentinels' own username and password
    primary_url: str  # the rest, as the URL of a server whose host does not matter


def sentinels_of(url: str) -> Sentinels | None:
    """None for a URL that leads straight to a server. Raises ValueError for a malformed one."""
    scheme, _, rest = url.partition("://")
    if scheme not in ("redis+sentinel", "rediss+sentinel"):
        return None
    # urlsplit would refuse several IPv6 addresses.
    match = re.fullmatch(r"([^/?#]*@)?([^/?#@]+)/([^/?#@]+)(/\d+)?/?(?:\?([^#@]*))?", rest)
    if not match:
        raise ValueError
    user, hosts, service, database, query = match.groups("")
    addresses = []
    for host in (urlsplit(f"//{host.strip()}") for host in hosts.split(",")):
        if not host.hostname or host.port == 0:
            raise ValueError
        addresses.append((host.hostname, host.port or _SENTINEL_PORT))
    options = dict(parse_qsl(query, keep_blank_values=True))
    own = [name for name in ("username", "password") if f"sentinel_{name}" in options]
    login = {name: options.pop(f"sentinel_{name}") for name in own}
    primary = f"{scheme.removesuffix('+sentinel')}://{user}primary{database}?{urlencode(options)}"
    return Sentinels(addresses, service, login, primary)


def address_of(url: str) -> str:
    """Where Redis is, without the credentials."""
    place = url.partition("://")[2].partition("?")[0].rpartition("@")[2]
    return place if sentinels_of(url) else place.partition("/")[0] or place


def _checked(url: SecretStr) -> SecretStr:
    written = url.get_secret_value().strip()
    if fault := _fault(written):
        raise ValueError(fault)
    return SecretStr(written)


def _fault(url: str) -> str | None:
    """In words of our own: urllib's can quote part of the password."""
    forms = "redis://localhost:6379 or rediss://USER:PASSWORD@HOST:PORT"
    if "+sentinel://" in url:
        forms = SENTINEL_FORM
    malformed = f"should be a URL such as {forms}, with the password percent-encoded"
    try:
        sentinels = sentinels_of(url)
        parts = urlsplit(sentinels.primary_url if sentinels else url)
        if parts.scheme not in ("redis", "rediss", "unix") or parts.port == 0:
            return malformed
    except ValueError:
        return malformed
    # An @ further on is the end of a password that a slash or the like has cut in two.
    if "@" in parts.path + parts.query + parts.fragment:
        return malformed
    # redis-py would take these for localhost, or for no password.
    given = {"host": parts.path if parts.scheme == "unix" else parts.hostname or ""}
    given |= dict(parse_qsl(parts.query, keep_blank_values=True))
    given |= {f"sentinel_{k}": v for k, v in (sentinels.login if sentinels else {}).items()}
    if empty := [
        name for name, value in {"password": parts.password, **given}.items() if value == ""
    ]:
        return f"the URL's {empty[0]} is empty, as from an unset shell variable. Fill it in"
    return None


RedisUrl = Annotated[SecretStr, AfterValidator(_checked)]
