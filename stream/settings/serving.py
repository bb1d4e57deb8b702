"""The settings of `serve`, and of the metrics and health checks of every role."""

import re
from typing import Annotated

from pydantic import AfterValidator, SecretStr

from stream.settings.values import Duration, Names, Section, setting


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,}", written := token.get_secret_value().strip()):
        raise ValueError(
            "should be 16 or more ASCII characters with no space, as from `openssl rand -hex 16`"
        )
    return SecretStr(written)


class Serving(Section):
    port: int = setting(
        8080, "Port of the dashboard, the API and the metrics; 0 for a free one.", ge=0, le=65535
    )
    host: str = setting(
        "127.0.0.1", "Address to listen on. Any but loopback needs STREAM_TOKEN.", min_length=1
    )
    token: Annotated[SecretStr, AfterValidator(_token)] | None = setting(
        None, "Bearer token that the API and the metrics then require.", flag=None
    )
    allowed_hosts: Names = setting((), "Further names that the Host header may hold, with commas.")
    metrics_port: int | None = setting(
        None, "Port for the metrics and health of a role run alone; else none.", ge=0, le=65535
    )
    stuck_after: Duration = setting(
        "2m", "Pause in a role's loop that fails /healthz; refresh gets ten times it.", ge=1
    )
