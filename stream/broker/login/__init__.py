"""Logging in to Kafka with a token: OAuth's client credentials, or Amazon MSK's IAM."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from stream.broker.login.tokens import Tokens, TokenSource
from stream.errors import StreamError
from stream.settings import Settings

_MSK = "AWS_MSK_IAM"
_MSK_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.(?:amazonaws\.com|api\.aws)")


def token_options(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that log in with a token, if these `options` or the settings ask for that.

    A token is fetched now, since kafka-python would report a failure only as a time-out.
    """
    if not (source := _source(settings, options)):
        return {}
    protocol = options.get("security_protocol", "SASL_SSL")
    if protocol not in ("SASL_SSL", "SASL_PLAINTEXT"):
        raise StreamError(
            f"kafka_options: security_protocol {protocol} has no login. Use SASL_SSL."
        )
    tokens = _shared(source)
    tokens.current()
    return {
        "security_protocol": protocol,
        "sasl_mechanism": "OAUTHBEARER",  # which MSK takes as well
        "sasl_oauth_token_provider": tokens,
    }


@cache
def _shared(source: TokenSource) -> Tokens:
    return Tokens(source)


def _source(settings: Settings, options: Mapping[str, Any]) -> TokenSource | None:
    mechanism = options.get("sasl_mechanism")
    if settings.oauth_token_url:
        if mechanism not in (None, "OAUTHBEARER"):
            raise StreamError(
                f"kafka_options: sasl_mechanism {mechanism} excludes oauth_token_url. Remove one."
            )
        from stream.broker.login.oauth import ClientCredentials

        return ClientCredentials.of(settings, options.get("ssl_cafile"))
    if mechanism == "OAUTHBEARER" and "sasl_oauth_token_provider" not in options:
        raise StreamError(
            "kafka_options: OAUTHBEARER needs the settings oauth_token_url, oauth_client_id and "
            f"oauth_client_secret. For Amazon MSK, set sasl_mechanism to {_MSK}."
        )
    if mechanism == _MSK:
        try:
            from stream.broker.login.msk import MskIam
        except ImportError:
            raise StreamError(f"{_MSK} needs an extra: pip install 'signal-stream[msk]'") from None
        return MskIam(_region(settings.kafka), settings.aws_instance_role)
    return None


def _region(brokers: str) -> str:
    if named := _MSK_REGION.search(brokers):
        return named[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    raise StreamError(f"{_MSK} needs a region, and {brokers} names none. Set AWS_REGION.")
