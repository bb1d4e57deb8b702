"""A server process that cannot outlive the process that started it."""

import os
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar, Self

from stream.errors import StreamError

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30

# The shell leaves a watcher behind and becomes the server. The watcher reads a pipe that only we
# hold open, so however we end, even by SIGKILL, it sees the pipe close and kills its process
# group. Linux's parent-death signal is missing on macOS, and fires when the starting thread ends.
_TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-'

_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port that is unused, and not promised to a server that has yet to bind it."""
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


class Server(ABC):
    """Keeps its data and its log in `directory`. Starting again keeps the ports and the data."""

    name: ClassVar[str]
    ready_line: ClassVar[str]

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.log = self.directory / f"{self.name.lower()}.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Put in place what the server needs, and return its command line."""

    @property
    def pid(self) -> int:
        """The id of the server's own process, for signals and measurements."""
        return self._running().pid

    def start(self) -> None:
        """Block until the server accepts clients. Raises StreamError, leaving nothing running."""
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """The first half of `start`, for starting servers side by side. May download."""
        if self._process is not None and self._process.poll() is None:
            raise RuntimeError(f"{self.name} is already running")
        if os.name != "posix":
            raise StreamError("Local servers need Linux or macOS. Use WSL or docker-compose.yml.")
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._killed_on_error():
            self._spawn(self._prepare())

    def wait_until_ready(self) -> None:
        # The log, unlike a probe of the port, says the same whatever TLS or passwords are set.
        deadline = time.monotonic() + START_SECONDS
        with self._killed_on_error():
            while self.ready_line not in self._output():
                if (code := self._running().poll()) is not None:
                    raise self._failure(f"it exited with code {code}")
                if time.monotonic() > deadline:
                    raise self._failure(f"it was not ready within {START_SECONDS} s")
                time.sleep(0.02)

    def stop(self) -> None:
        """Let the server shut down cleanly, and kill it only if that takes too long."""
        if self._process is None:
            return
        self._process.terminate()
        with self._killed_on_error(), suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End the server as a crash would. Does nothing if it is not running."""
        if self._process is None:
            return
        # The whole group, since Redis forks to save. macOS refuses a group of only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @contextmanager
    def _killed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.kill()
            raise

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        self.kill()
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "tether", *command],
                cwd=self.directory,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                # Out of reach of the terminal's Ctrl-C, so that clients can be closed first.
                start_new_session=True,
            )
        return self._process

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError(f"{self.name} is not running")
        return self._process

    def _output(self) -> str:
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def _failure(self, cause: str) -> StreamError:
        # Java's stack frames would push the message that matters out of sight.
        lines = [line for line in self._output().splitlines() if not line.startswith("\t")]
        tail = "".join(f"  {line}\n" for line in lines[-10:])
        return StreamError(
            f"The local {self.name} did not start: {cause}. Its log ends:\n{tail}"
            f"Put that right and try again, or pass --{self.name.lower()} to use your own server."
        )
