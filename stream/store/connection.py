"""The connection to Redis, the names of our keys, and what a Redis failure is reported as."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from stream.errors import StreamError, UnavailableError
from stream.settings import Settings
from stream.settings.redis_url import SENTINEL_FORM, Sentinels, sentinels_of

# The leader's keys share a hash tag, as each shard's do, so that one script may use them together.
LEADER = "leader"
_SECONDS_FOR_A_SENTINEL = 2


@cache
def _source(script: str) -> str:
    return files(__package__).joinpath("lua", f"{script}.lua").read_text()


class Store:
    """Our keys in a Redis or a cluster, reached on first use. Calls raise only our errors."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shards = range(settings.shards)
        self._client: Any = None
        self._sentinel: Any = None
        self._connecting = threading.Lock()

    def key(self, shard: int | str, name: str) -> str:
        return f"{self.settings.name}:{{{shard}}}:{name}"

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """The client, for a block in which its errors become ours."""
        try:
            with self._connecting:
                self._client = self._client or self._connect()
            yield self._client
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            raise self._explain(error) from error
        except TypeError as error:
            # redis-py hands the URL's query to the connection unchecked.
            if "unexpected keyword argument" not in str(error):
                raise
            raise StreamError(f"--redis: the URL has an unknown option ({error}).") from None

    def run(self, script: str, keys: Sequence[str], arguments: Sequence[object]) -> Any:
        return self.run_each(script, [(keys, arguments)])[0]

    def run_each(
        self, script: str, calls: Sequence[tuple[Sequence[str], Sequence[object]]]
    ) -> list[Any]:
        """Run a script once for each (keys, arguments), in order. A failure may leave some done."""
        with self.redis() as client:
            pipeline = client.pipeline(transaction=False)
            for keys, arguments in calls:
                # Not EVALSHA: any node may have restarted, and a source is small beside a batch.
                pipeline.execute_command("EVAL", _source(script), len(keys), *keys, *arguments)
            replies = pipeline.execute(raise_on_error=False)
            # redis-py would quote the failed command, with users' names in it.
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            return list(replies)

    def close(self) -> None:
        if self._client:
            self._client.close()
        if self._sentinel:
            self._sentinel.close()

    def check_writable(self) -> None:
        """Raises if the URL leads to a replica. A cluster's client finds the primaries itself."""
        with self.redis() as client:
            alone = not isinstance(client, redis.RedisCluster)
            if alone and client.execute_command("HELLO", 3)[b"role"] != b"master":
                raise self._explain(exceptions.ReadOnlyError())

    def _connect(self) -> Any:
        """To one server, the whole cluster that it is a node of, or the sentinels' primary."""
        url = self.settings.redis.get_secret_value()
        options: dict[str, Any] = {
            # After a lost reply the caller must look at what happened, not send again.
            "retry": Retry(NoBackoff(), 0),
            "socket_connect_timeout": 5,
            "socket_timeout": 30,
        }
        if sentinels := sentinels_of(url):
            return self._connect_to_primary(sentinels, options)
        single: Any = redis.Redis.from_url(url, **options)
        mode = single.execute_command("HELLO", 3)[b"mode"]
        if mode not in (b"cluster", b"sentinel"):
            return single
        single.close()
        if mode == b"sentinel":
            address = self.settings.redis_address
            raise StreamError(f"--redis: {address} is a sentinel. Write {SENTINEL_FORM}.")
        return redis.RedisCluster.from_url(url, **options)

    def _connect_to_primary(self, sentinels: Sentinels, options: dict[str, Any]) -> Any:
        """Each new connection asks who the primary is, and a demoted one closes the old ones."""
        given: dict[str, Any] = parse_url(sentinels.primary_url)  # type: ignore[no-untyped-call]
        del given["host"]
        if given.pop("connection_class", None):
            given["ssl"] = True
        tls = {name: value for name, value in given.items() if name.startswith("ssl")}
        brisk = dict.fromkeys(("socket_connect_timeout", "socket_timeout"), _SECONDS_FOR_A_SENTINEL)
        self._sentinel = Sentinel(
            sentinels.addresses, sentinel_kwargs=brisk | tls | sentinels.login
        )
        return self._sentinel.master_for(sentinels.service, **options | given)

    def _explain(self, error: Exception) -> StreamError:
        place, cause = f"Redis at {self.settings.redis_address}", str(error).rstrip(".")
        # That error's text lists the sentinels' options, so it is never shown.
        if isinstance(error, MasterNotFoundError):
            return _no_primary(place, cause)
        if isinstance(error, exceptions.AuthenticationError) or "AUTH" in cause:
            return StreamError(
                f"{place} refused the login. Check the user and password in --redis."
            )
        if isinstance(error, exceptions.NoPermissionError) or "ACL" in cause:
            return StreamError(f"{place} denied a permission: {cause}. See docs/security.md.")
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return StreamError(
                f"{place} has a certificate that cannot be verified: {cause}. "
                "Name its authority by adding ?ssl_ca_certs=FILE to --redis."
            )
        if isinstance(error, exceptions.ReadOnlyError):
            return UnavailableError(
                f"{place} is a read-only replica. Unless a failover is under way, give --redis "
                f"the primary's address, or the sentinels' as {SENTINEL_FORM}."
            )
        if isinstance(error, exceptions.OutOfMemoryError):
            return UnavailableError(f"{place} is out of memory. Raise its maxmemory.")
        if isinstance(error, exceptions.ResponseError):
            return UnavailableError(f"{place} refused a command: {cause}.")
        return UnavailableError(
            f"{place} cannot be reached: {cause}. Start it or correct --redis; "
            "`signal-stream local` starts one for trying things out."
        )


def _no_primary(place: str, cause: str) -> StreamError:
    if "AuthenticationError" in cause or "NoPermissionError" in cause:
        return StreamError(
            f"{place}: a sentinel refused the login. "
            "Check sentinel_username and sentinel_password in the query of --redis."
        )
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return StreamError(
            f"{place}: a sentinel has a certificate that cannot be verified. "
            "Name its authority by adding ?ssl_ca_certs=FILE to --redis."
        )
    return UnavailableError(
        f"{place}: no sentinel that can be reached knows a working primary of that name. "
        "Unless a failover is under way, correct --redis."
    )
