"""Java and redis-server: from PATH when new enough, otherwise from conda-forge."""

import asyncio
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from stream.errors import StreamError
from stream.local.cache import cache_root, cached

MIRROR_VARIABLE = "SIGNAL_STREAM_CONDA_MIRROR"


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
JAVA = Program("java", 17, "openjdk 21.*", "lib/jvm/bin/java")
REDIS = Program("redis-server", 7, "redis-server 8.*", "bin/redis-server")


def _major_version(executable: str) -> int:
    """0 for a program that does not say: Java 8, or the stub that macOS has in place of Java."""
    try:
        banner = subprocess.check_output(
            [executable, "--version"], stderr=subprocess.DEVNULL, text=True, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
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
