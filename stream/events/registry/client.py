"""Fetching the schema that a record names, from a registry with Confluent's REST API."""

import json
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from http.client import HTTPException
from importlib import import_module
from pathlib import Path
from subprocess import SubprocessError
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from stream.errors import StreamError, UnavailableError
from stream.events.paths import Record
from stream.events.records import parse_json

type Reader = Callable[[bytes], Record]  # raises ValueError

_SECONDS_TO_ANSWER = 5
# Bad records may name one id by the thousand, and yet it may be registered later.
_SECONDS_UNKNOWN = 5
_MAX_ANSWER_BYTES = 16 << 20
_SCHEMA_NOT_FOUND = 40403
_CODECS = {"AVRO": "avro", "PROTOBUF": "protobuf"}


class RegistryAwayError(UnavailableError):
    """The registry gives no schemas now, which is no fault of any record."""


class Tls(NamedTuple):
    """PEM files: whom to trust in place of the system's authorities, and who we are."""

    authority: Path | None = None
    certificate: Path | None = None


class Registry:
    """Reads each record with the schema that it was written with. A schema is fetched once."""

    def __init__(self, url: str, auth: str | None, tls: Tls) -> None:
        """`auth` is USER:PASSWORD, and goes before any in the URL."""
        parts = urlsplit(url)
        in_url, _, host = parts.netloc.rpartition("@")
        self.address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._auth = auth or unquote(in_url)
        self._context = _context(tls) if parts.scheme == "https" else None
        self._readers: dict[bytes, Reader] = {}
        self._unknown: dict[int, float] = {}

    def read(self, data: bytes) -> Record:
        """The fields of a framed record. Raises ValueError if it is bad, or RegistryAwayError."""
        if (reader := self._readers.get(data[1:5])) is None:
            reader = self._readers[data[1:5]] = self._reader(int.from_bytes(data[1:5]))
        return reader(data[5:])

    def check(self) -> None:
        """Raises RegistryAwayError unless it answers as a registry does."""
        self._get("/schemas/types", list)

    def _reader(self, number: int) -> Reader:
        found = self._schema(number)
        kind = found.get("schemaType") or "AVRO"
        if kind == "JSON":
            return parse_json
        if kind not in _CODECS:
            raise ValueError(f"schema {number} is not Avro, Protobuf or JSON Schema")
        try:
            codec = import_module(f"stream.events.registry.{_CODECS[kind]}")
        except ModuleNotFoundError:
            raise StreamError(
                f"{kind.title()} records need the extra `registry`. "
                "Install it in the project's folder: pip install '.[registry]'."
            ) from None
        # Compiled is what Protobuf's own clients ask for. Some registries give source text anyway.
        query, failure = "?format=serialized" if kind == "PROTOBUF" else "", None
        try:
            found = self._get(f"/schemas/ids/{number}{query}", dict) if query else found
        except RegistryAwayError as error:
            query, failure = "", error  # Karapace cannot compile a schema that has references.
        references = self._references(found, query, {})
        try:
            reader: Reader = codec.reader(number, found["schema"], references)
        except (OSError, SubprocessError) as error:
            raise RegistryAwayError(f"Schema {number} cannot be compiled now: {error}.") from None
        except Exception as error:  # The codecs raise many kinds.
            if failure:
                raise failure from None
            return _refusing(f"schema {number} cannot be used: {error}")
        return reader

    def _schema(self, number: int) -> dict[str, Any]:
        now = time.monotonic()
        if self._unknown.get(number, 0) < now:
            try:
                found: dict[str, Any] = self._get(f"/schemas/ids/{number}", dict)
                return found
            except _NotFoundError:
                self._unknown = {each: end for each, end in self._unknown.items() if end > now}
                self._unknown[number] = now + _SECONDS_UNKNOWN
        raise ValueError(f"the schema registry at {self.address} has no schema {number}")

    def _references(self, schema: Any, query: str, known: dict[str, str]) -> dict[str, str]:
        """The text of all that a schema refers to, by name, each after those that it needs."""
        for reference in schema.get("references") or ():
            if reference["name"] not in known:
                subject, version = quote(reference["subject"], safe=""), reference["version"]
                # Old records still need a version that has since been soft-deleted.
                options = f"{query}{'&' if query else '?'}deleted=true"
                found = self._get(f"/subjects/{subject}/versions/{version}{options}", dict)
                self._references(found, query, known)
                known[reference["name"]] = found["schema"]
        return known

    def _get(self, path: str, expected: type) -> Any:
        request = Request(self.address + path)
        request.add_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
        if self._auth:
            # Unredirected, so that the password goes to no other host.
            credentials = b64encode(self._auth.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {credentials}")
        place = f"The schema registry at {self.address}"
        try:
            with urlopen(request, timeout=_SECONDS_TO_ANSWER, context=self._context) as response:
                answer = _json(response)
        except HTTPError as error:
            with error:
                body = _json(error)
            if isinstance(body, dict) and body.get("error_code") == _SCHEMA_NOT_FOUND:
                raise _NotFoundError(f"{place} has nothing at {path}.") from None
            advice = "STREAM_SCHEMA_REGISTRY_AUTH" if error.code in (401, 403) else "it and its URL"
            raise RegistryAwayError(
                f"{place} answers {path} with status {error.code}. Check {advice}."
            ) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            advice = ""
            if isinstance(cause, ssl.SSLCertVerificationError):
                advice = " Name its authority's certificate with --schema-registry-ca."
            raise RegistryAwayError(f"{place} cannot be reached: {cause}.{advice}") from None
        if not isinstance(answer, expected) or (expected is dict and "schema" not in answer):  # type: ignore[operator]
            raise RegistryAwayError(f"{place} does not answer as a registry does. Check its URL.")
        return answer


class _NotFoundError(RegistryAwayError):
    pass


@cache
def registry_at(url: str, auth: str | None, tls: Tls) -> Registry:
    """One for each process, so that the schemas outlast a role's restart."""
    return Registry(url, auth, tls)


def _context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.authority)
        if tls.certificate:
            # With no password given, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(tls.certificate, password="")
    except OSError as error:
        files = " or ".join(str(file) for file in tls if file)
        raise StreamError(
            f"{files} cannot be used for the schema registry: {error.strerror}. "
            "Give PEM files, with the client's key unencrypted beside its certificate."
        ) from None
    return context


def _json(response: Any) -> Any:
    try:
        return json.loads(response.read(_MAX_ANSWER_BYTES))
    except ValueError, OSError, HTTPException:
        return None


def _refusing(reason: str) -> Reader:
    def refuse(_: bytes) -> Record:
        raise ValueError(reason)

    return refuse
