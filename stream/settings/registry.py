"""The settings of a schema registry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, model_validator

from stream.settings.values import Section, setting

if TYPE_CHECKING:
    from stream.events.registry.client import Registry


def _url(url: SecretStr) -> SecretStr:
    written = url.get_secret_value().strip()
    try:
        parts = urlsplit(written)
        # An @ further on is the end of a password that a slash or the like has cut in two.
        whole = not (parts.query or parts.fragment or "@" in parts.path)
        one = parts.hostname and parts.port != 0 and "," not in parts.hostname + parts.path
        if parts.scheme in ("http", "https") and whole and one:
            f"{parts.hostname}{parts.path}".encode("ascii")
            return SecretStr(written)
    except ValueError:
        pass  # Its text can quote part of the password.
    raise ValueError(
        "should be one URL, such as https://HOST:8081, with any password percent-encoded"
    )


def _login(login: SecretStr) -> SecretStr:
    written = login.get_secret_value().strip()
    user, _, password = written.partition(":")
    if not (user and password):
        raise ValueError("should be USER:PASSWORD, with neither empty")
    return SecretStr(written)


class Registering(Section):
    schema_registry: Annotated[SecretStr, AfterValidator(_url)] | None = setting(
        None, "URL of the registry for Avro, Protobuf and JSON Schema records on your own topics."
    )
    schema_registry_auth: Annotated[SecretStr, AfterValidator(_login)] | None = setting(
        None, "USER:PASSWORD for the schema registry, or an API key and its secret.", flag=None
    )
    schema_registry_ca: Path | None = setting(
        None, "PEM file of the authority that signed the registry's certificate; else the system's."
    )
    schema_registry_certificate: Path | None = setting(
        None, "PEM file with a client certificate and its key, for a registry that asks for one."
    )

    @model_validator(mode="after")
    def _tls_is_used(self) -> Self:
        url = self.schema_registry.get_secret_value().lower() if self.schema_registry else ""
        if url.startswith("http:") and (
            self.schema_registry_ca or self.schema_registry_certificate
        ):
            raise ValueError("--schema-registry should start with https://, as it has certificates")
        return self

    @property
    def registry(self) -> Registry | None:
        if not self.schema_registry:
            return None
        from stream.events.registry.client import Tls, registry_at

        auth = self.schema_registry_auth
        return registry_at(
            self.schema_registry.get_secret_value(),
            auth.get_secret_value() if auth else None,
            Tls(self.schema_registry_ca, self.schema_registry_certificate),
        )
