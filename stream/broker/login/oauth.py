"""Access tokens by OAuth 2.0's client credentials grant (RFC 6749, section 4.4)."""

import ssl
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from typing import Self
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from pydantic import BaseModel, Field, SecretStr, ValidationError

from stream.broker.login.tokens import Token
from stream.errors import StreamError, UnavailableError
from stream.settings import Settings

_PATIENCE = 5
_MOST_BYTES = 1 << 20
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class _Grant(BaseModel):
    access_token: SecretStr = Field(min_length=1)
    expires_in: float = 60  # which a server may leave out


class _Refusal(BaseModel):
    # Only the code is shown: a description can quote the secret.
    error: str = Field(pattern=r"^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$")


@dataclass(frozen=True)
class ClientCredentials:
    url: str
    client: str
    secret: SecretStr
    form: str
    extensions: tuple[tuple[str, str], ...]
    authority: str | None

    advice = "Check oauth_scope, oauth_audience and oauth_extensions, and whom the broker trusts."

    @classmethod
    def of(cls, settings: Settings, authority: str | None) -> Self:
        """A file of certificates, `authority`, is trusted beside the system's."""
        assert settings.oauth_token_url
        assert settings.oauth_client_id
        assert settings.oauth_client_secret
        asked = {"scope": settings.oauth_scope, "audience": settings.oauth_audience}
        form = {"grant_type": "client_credentials"} | {k: v for k, v in asked.items() if v}
        return cls(
            settings.oauth_token_url,
            settings.oauth_client_id,
            settings.oauth_client_secret,
            urlencode(form),
            tuple(settings.oauth_extensions.items()),
            authority,
        )

    @property
    def _place(self) -> str:
        return f"The token endpoint {self.url}"

    def fetch(self) -> Token:
        try:
            grant = _Grant.model_validate_json(self._post())
        except ValidationError:
            raise UnavailableError(
                f"{self._place} answered with no access token. Check oauth_token_url."
            ) from None
        return Token(grant.access_token, grant.expires_in)

    def _post(self) -> bytes:
        login = f"{quote_plus(self.client)}:{quote_plus(self.secret.get_secret_value())}"
        request = Request(self.url, self.form.encode(), {"Accept": "application/json"})
        request.add_unredirected_header(
            "Authorization", "Basic " + b64encode(login.encode()).decode()
        )
        # Plain HTTP is for loopback, and would show the secret to a proxy.
        proxies = ProxyHandler({} if request.type == "http" else None)
        opener = build_opener(proxies, HTTPSHandler(context=self._trust()))
        try:
            with opener.open(request, timeout=_PATIENCE) as reply:
                return bytes(reply.read(_MOST_BYTES))
        except HTTPError as error:
            with error:
                raise self._refused(error) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise StreamError(
                    f"{self._place} has a certificate that cannot be verified "
                    f"({cause.verify_message}). Add its authority to kafka_options' ssl_cafile."
                ) from None
            raise UnavailableError(f"{self._place} cannot be reached: {cause}.") from None

    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self.authority:
            try:
                context.load_verify_locations(self.authority)
            except OSError as error:
                raise StreamError(f"kafka_options: ssl_cafile cannot be read: {error}.") from None
        return context

    def _refused(self, error: HTTPError) -> StreamError:
        cause = f"status {error.code}"
        if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in _PASSING:
            return UnavailableError(f"{self._place} failed, with {cause}.")
        with suppress(ValidationError, OSError, HTTPException):
            cause = _Refusal.model_validate_json(error.read(_MOST_BYTES)).error
        return StreamError(
            f"{self._place} refused the client {self.client} ({cause}). "
            "Check oauth_token_url, oauth_client_id, oauth_client_secret and oauth_scope."
        )
