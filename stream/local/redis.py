"""A real Redis on loopback."""

from collections.abc import Sequence
from pathlib import Path

from stream.local.downloads import REDIS
from stream.local.process import HOST, Server, free_port


class RedisServer(Server):
    """Append-only and never evicting, unless `arguments` to redis-server say otherwise."""

    name = "Redis"
    ready_line = "Ready to accept connections"

    def __init__(self, directory: Path, arguments: Sequence[str] = ()) -> None:
        super().__init__(directory)
        self.arguments = list(arguments)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"

    def _prepare(self) -> list[str]:
        return [
            # Redis refuses to start when LANG names a locale that the machine lacks.
            *("/usr/bin/env", "LC_ALL=C"),
            str(REDIS.locate()),
            *("--bind", HOST),
            *("--port", str(self.port)),
            *("--appendonly", "yes"),
            *("--maxmemory-policy", "noeviction"),
            *self.arguments,
        ]
