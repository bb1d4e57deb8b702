"""The STREAM_* variables, less those that Kubernetes sets for its services."""

import os
import re
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic_settings import EnvSettingsSource, SettingsError

from stream.errors import StreamError
from stream.settings.model import Settings

PREFIX = "STREAM_"
EMPTY = "is empty, as from an unset shell variable. Give it a value, or remove it"

# What every pod is given for a service named stream or stream-*. The address in NAME_PORT is
# told from our own STREAM_PORT and STREAM_METRICS_PORT by its scheme.
_SERVICE_LINK = re.compile(
    r"(\w+_)?(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://"
    r"|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=)"
)


def read_environment() -> dict[str, Any]:
    """By field. A name that is no setting's is among them, so that a typo can be refused."""
    written = {
        name.removeprefix(PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(PREFIX) and not _SERVICE_LINK.match(f"{name}={value}")
    }
    source = EnvSettingsSource(Settings)
    source.env_vars = {
        name: value
        for name, value in source.env_vars.items()
        if value and not _SERVICE_LINK.match(f"{name.upper()}={value}")
    }
    try:
        values = source()
    except SettingsError as error:
        raise StreamError(f"A {PREFIX}* variable should hold a JSON object: {error}.") from None
    # pydantic-settings passes over both of these.
    fields = Settings.model_fields
    for name, value in written.items():
        if name not in (*fields, "config"):
            values[name] = None
        elif name in fields and not value and needs_value(name):
            values[name] = ""
    return values


def needs_value(field: str) -> bool:
    """Whether empty would fall back to another server, name or secret. A number just defaults."""
    known = Settings.model_fields.get(field)
    return known is not None and (field == "input_topics" or not _tunes(known.annotation))


def _tunes(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return _tunes(get_args(kind)[0])
    if get_origin(kind) in (Literal, tuple) or kind in (bool, int, float):
        return True
    return any(map(_tunes, get_args(kind)))
