"""Tokens for Amazon MSK's IAM access control: requests signed here with AWS credentials."""

import time
from dataclasses import dataclass
from typing import Any

from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import (
    generate_auth_token_from_credentials_provider,
)
from botocore import exceptions
from botocore.credentials import CredentialProvider, InstanceMetadataProvider
from botocore.session import Session
from pydantic import SecretStr

from stream.broker.login.tokens import Token
from stream.errors import StreamError, UnavailableError

# A token dies with the credentials that signed it, which may have only minutes left.
_LONGEST_USE = 120


@dataclass(frozen=True)
class MskIam(CredentialProvider):  # type: ignore[misc]
    region: str
    instance_role: bool

    advice = "Check the AWS credentials, their region, and that they allow kafka-cluster:Connect."
    extensions = ()

    def fetch(self) -> Token:
        token, expires_ms = generate_auth_token_from_credentials_provider(self.region, self)
        return Token(SecretStr(token), min(expires_ms / 1000 - time.time(), _LONGEST_USE))

    def load(self) -> Any:
        """From where AWS's own tools look, but at the metadata address only if asked to."""
        try:
            session = Session()
            if not self.instance_role:
                session.get_component("credential_provider").remove(InstanceMetadataProvider.METHOD)
            if found := session.get_credentials():
                return found.get_frozen_credentials()
        except (exceptions.ProfileNotFound, exceptions.PartialCredentialsError) as error:
            raise StreamError(f"The AWS credentials cannot be used: {error}.") from None
        except (exceptions.BotoCoreError, exceptions.ClientError, OSError) as error:
            # Its text can quote what a credential process or endpoint answered.
            cause = type(error).__name__
            raise UnavailableError(f"The AWS credentials cannot be fetched ({cause}).") from None
        if self.instance_role:
            raise UnavailableError("EC2's metadata service gave no credentials for AWS_MSK_IAM.")
        raise StreamError(
            "AWS_MSK_IAM found no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
            "AWS_PROFILE; or, for the role of an EC2 instance, STREAM_AWS_INSTANCE_ROLE=true."
        )
