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
from redis.retry import Retry

from stream.errors import StreamError, UnavailableError
from stream.settings import Settings

# The leader's keys share a hash tag, as each shard's do, so that one script may use them together.
LEADER = "leader"


@cache
def _source(script: str) -> str:
    return files(__package__).joinpath("lua", f"{script}.lua").read_text()


class Store:
    """Our keys in a Redis or a cluster, reached on first use. Calls raise only our errors."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shards = range(settings.shards)
        self._client: Any = None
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

    def _connect(self) -> Any:
        """To one server, or to the whole of the cluster that it is a node of."""
        url = self.settings.redis.get_secret_value()
        options: dict[str, Any] = {
            # After a lost reply the caller must look at what happened, not send again.
            "retry": Retry(NoBackoff(), 0),
            "socket_connect_timeout": 5,
            "socket_timeout": 30,
        }
        single: Any = redis.Redis.from_url(url, **options)
        if single.execute_command("HELLO", 3)[b"mode"] != b"cluster":
            return single
        single.close()
        return redis.RedisCluster.from_url(url, **options)

    def _explain(self, error: Exception) -> StreamError:
        place, cause = f"Redis at {self.settings.redis_address}", str(error).rstrip(".")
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
        if isinstance(error, exceptions.OutOfMemoryError):
            return UnavailableError(f"{place} is out of memory. Raise its maxmemory.")
        if isinstance(error, exceptions.ResponseError):
            return UnavailableError(f"{place} refused a command: {cause}.")
        return UnavailableError(
            f"{place} cannot be reached: {cause}. Start it or correct --redis; "
            "`signal-stream local` starts one for trying things out."
        )
