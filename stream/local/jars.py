"""Apache Kafka's jars: pinned by checksum, fetched from Maven Central without Maven."""

import hashlib
import os
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from jgo.constants import MAVEN_CENTRAL_URL
from jgo.maven import MavenContext, PythonResolver
from rich.progress import Progress

from stream.errors import StreamError
from stream.local.cache import cached

MIRROR_VARIABLE = "SIGNAL_STREAM_MAVEN_MIRROR"

_PINS = files(__package__).joinpath("kafka-jars.txt").read_text(encoding="utf-8")
CHECKSUMS = dict(line.split() for line in _PINS.splitlines() if not line.startswith("#"))


def kafka_jars() -> Path:
    """The folder that holds the broker's jars, downloaded on first use."""
    pins = hashlib.sha256(repr(CHECKSUMS).encode()).hexdigest()[:8]
    return cached(f"kafka-{pins}", _download_all)


def _download_all(folder: Path, progress: Progress) -> None:
    repository = (os.environ.get(MIRROR_VARIABLE) or MAVEN_CENTRAL_URL).rstrip("/")
    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(
            repo_cache=Path(scratch),
            local_repos=[],
            remote_repos={"central": repository},
            resolver=PythonResolver(),
        )
        for coordinate in progress.track(CHECKSUMS, description="Downloading Apache Kafka"):
            jar = _download(maven, coordinate)
            jar.rename(folder / jar.name)


def _download(maven: MavenContext, coordinate: str) -> Path:
    way_out = f"Check the network, or set {MIRROR_VARIABLE} to a mirror of Maven Central."
    group, name, version = coordinate.split(":")
    try:
        jar: Path = maven.project(group, name).at_version(version).artifact().resolve()
    except (OSError, RuntimeError) as error:
        raise StreamError(f"Cannot download {coordinate}: {error}. {way_out}") from error
    # jgo only warns about a wrong checksum, and takes that checksum from the same server.
    if hashlib.sha256(jar.read_bytes()).hexdigest() != CHECKSUMS[coordinate]:
        raise StreamError(f"The download of {coordinate} has the wrong SHA-256. {way_out}")
    return jar
