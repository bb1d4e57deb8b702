"""Running the contenders as processes, and reading what they used."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

OURS = ("-m", "stream")
# With this set, and libraries that uv installed, every start would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@contextmanager
def running(*arguments: object, **options: Any) -> Iterator[psutil.Popen]:
    """Python with these arguments, ended with the block."""
    process = psutil.Popen([sys.executable, *map(str, arguments)], **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
        process.wait(30)


def wall_seconds(*arguments: object, output: Path | None = None, quiet: bool = False) -> float:
    command = [sys.executable, *map(str, arguments)]
    with (output or Path(os.devnull)).open("wb") as file:
        began = time.perf_counter()
        subprocess.run(
            command, stdout=file, stderr=subprocess.DEVNULL if quiet else None, check=True
        )
    return time.perf_counter() - began


def best_of_three(job: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """Wall seconds and the result. Fewer runs are made once they have taken three seconds."""
    times = []
    while len(times) < 3 and sum(times) < 3:
        began = time.perf_counter()
        result = job(*arguments)
        times.append(time.perf_counter() - began)
    return min(times), result


def cpu_seconds(pid: int) -> float:
    """With its finished children's, since Redis forks to rewrite its log."""
    return sum(psutil.Process(pid).cpu_times()[:4])


def peak_bytes(process: psutil.Process) -> int:
    """The sum of the high-water marks of a process and its children. Linux only."""
    total = 0
    for each in (process, *process.children(recursive=True)):
        status = Path(f"/proc/{each.pid}/status").read_text()
        total += 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return total


def wait_for(done: Callable[[], object], process: psutil.Popen, pause: float = 0.1) -> None:
    deadline = time.monotonic() + 3600
    while not done():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args} ended early, or took over an hour")
        time.sleep(pause)
