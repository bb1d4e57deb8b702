"""Java and redis-server, from PATH or else conda-forge, and the per-user cache of downloads."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import Progress

from stream.errors import StreamError

Fill = Callable[[Path, Progress], None]
MIRROR_VARIABLE = "SIGNAL_STREAM_CONDA_MIRROR"


def cache_root() -> Path:
    return user_cache_path("signal-stream")


def cached(name: str, fill: Fill) -> Path:
    """The cache's folder called `name`, after `fill` has once run to its end on it.

    Blocks while another process downloads. What an interrupted `fill` left is thrown away.
    """
    folder = cache_root() / name
    # A marker and not a rename, because conda packages record where they were installed.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        # One lock for all folders, so that only one progress display is ever on the terminal.
        with FileLock(cache_root() / ".lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                # Standard output stays clean for whoever parses it.
                with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
                    fill(folder, progress)
                complete.touch()
    except OSError as error:
        raise StreamError(
            f"Cannot write to the download cache {cache_root()}: {error}. "
            "Make room there, or set XDG_CACHE_HOME to another folder."
        ) from error
    return folder


@dataclass(frozen=True)
class Program:
    name: str
    oldest_major: int
    conda_spec: str
    conda_path: str

    def locate(self) -> Path:
        """The executable, installed into the cache if PATH has none that will do."""
        found = shutil.which(self.name)
        if found and _major_version(found) >= self.oldest_major:
            return Path(found).absolute()
        return conda_prefix(self.conda_spec) / self.conda_path


# Kafka 4 needs Java 17, and the store's scripts declare flags, which came with Redis 7.
JAVA = Program("java", 17, "openjdk 25.*", "lib/jvm/bin/java")
REDIS = Program("redis-server", 7, "redis-server 8.*", "bin/redis-server")


def _major_version(executable: str) -> int:
    """0 for a program that does not say: Java 8, or the stub that macOS has in place of Java."""
    try:
        banner = subprocess.check_output(
            [executable, "--version"], stderr=subprocess.DEVNULL, text=True, timeout=30
        )
    except OSError, subprocess.SubprocessError:
        return 0
    number = re.search(r"\d+", banner)
    return int(number.group()) if number else 0


def conda_prefix(spec: str) -> Path:
    """A cached environment with one conda-forge package, such as "redis-server 8.*"."""

    def fill(prefix: Path, progress: Progress) -> None:
        task = progress.add_task(f"Installing {spec} from conda-forge", total=None)
        try:
            asyncio.run(_install(spec, prefix))
        except Exception as error:  # rattler's errors have no base class of their own.
            raise StreamError(
                f"Cannot install {spec} from conda-forge: {str(error).strip()}\n"
                f"Check the network, set {MIRROR_VARIABLE} to a mirror of that channel, "
                "or install the program yourself and put it on PATH."
            ) from error
        progress.update(task, total=1, completed=1)

    return cached("-".join(re.findall(r"\w+", spec)), fill)


async def _install(spec: str, prefix: Path) -> None:
    # A large extension module, which a warm cache never needs.
    import rattler

    downloads = cache_root() / "conda"
    records = await rattler.solve(
        [os.environ.get(MIRROR_VARIABLE) or "conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
