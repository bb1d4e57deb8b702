"""Logging in to Kafka with a token. These have no flags, like the options that they go with."""

from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, model_validator

from stream.settings.values import Section, setting

_NEEDED = ("oauth_token_url", "oauth_client_id", "oauth_client_secret")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _token_url(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        host = parts.hostname if parts.port != 0 and "@" not in url and " " not in url else None
    except ValueError:
        host = None
    # The secret goes there, so not in the clear across a network.
    if host and (parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(host))):
        return url
    raise ValueError("should be an https:// URL with no user or password in it")


def _trimmed(secret: SecretStr) -> SecretStr:
    """A secret read from a file usually ends in a line break."""
    return SecretStr(secret.get_secret_value().strip())


class Login(Section):
    oauth_token_url: Annotated[str, AfterValidator(_token_url)] | None = setting(
        None, "Token endpoint, to log in to Kafka by OAUTHBEARER.", flag=None
    )
    oauth_client_id: str | None = setting(None, "The client's id there.", flag=None)
    oauth_client_secret: Annotated[SecretStr, AfterValidator(_trimmed)] | None = setting(
        None, "The client's secret there.", flag=None
    )
    oauth_scope: str | None = setting(None, "Scopes to ask for, with spaces.", flag=None)
    oauth_audience: str | None = setting(None, "Audience to ask for.", flag=None)
    oauth_extensions: dict[str, str] = setting(
        {}, "SASL extensions, such as Confluent Cloud's logicalCluster.", flag=None
    )
    aws_instance_role: bool = setting(
        False, "For AWS_MSK_IAM, also ask EC2's metadata service for credentials.", flag=None
    )

    @model_validator(mode="after")
    def _whole_client(self) -> Self:
        given = [name for name in Login.model_fields if "oauth" in name and getattr(self, name)]
        if given and (missing := [name for name in _NEEDED if name not in given]):
            raise ValueError(f"{given[0]} needs {' and '.join(missing)} as well")
        return self
