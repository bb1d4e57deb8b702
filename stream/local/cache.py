"""The per-user cache of downloads, shared safely by any number of processes."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import Progress

from stream.errors import StreamError

Fill = Callable[[Path, Progress], None]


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
