"""From the names that a user gives to the files that they stand for: globs and folders of parts."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from stream.errors import StreamError

STANDARD_INPUT = Path("-")

type Name = str | os.PathLike[str]

# What Spark, Hadoop, Redshift, Athena, Office and Windows leave beside the data.
_MARKER = re.compile(
    r"_(?:SUCCESS|(?:started|committed)_\w+|temporary|(?:common_|spark_)?metadata)"
    r"|.*(?:\.crc|\.metadata|_\$folder\$|manifest(?:\.json)?)|~\$.*|Thumbs\.db|desktop\.ini"
)
# Hadoop's rule for the inside of a folder. `_day=1` is a partition.
_HIDDEN = re.compile(r"\..*|_[^=]*")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(names: Sequence[Name]) -> list[Path]:
    """Each file once, in the order given, and by name within a glob or a folder."""
    found: dict[str, Path] = {}
    for name in names:
        try:
            paths = list(_expand(Path(os.path.expanduser(name))))  # noqa: PTH111  # never raises
        except OSError as error:
            raise StreamError(
                f"{error.filename or name} cannot be read: {error.strerror}."
            ) from error
        if not paths:
            raise StreamError(f"{name} holds no files of data.")
        for path in paths:
            found.setdefault(os.path.realpath(path), path)
    # A shell has expanded `out/*` before we see it, markers and all.
    data = [path for path in found.values() if not _MARKER.fullmatch(path.name)]
    return data or list(found.values())


def describe(names: Sequence[Name]) -> str:
    """The names as one, for a message about all of them."""
    if len(names) > 3:
        return f"{names[0]} and {len(names) - 1:,} more files"
    return ", ".join(map(str, names))


def partition_of(path: Path) -> dict[str, str | None]:
    """The columns that a partitioned export keeps in its folders' names, as in `day=2025-01-31`."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {key: None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _expand(path: Path) -> Iterator[Path]:
    if path == STANDARD_INPUT:
        yield path
    elif path.is_dir():
        yield from _parts(path)
    elif path.exists() or glob.escape(str(path)) == str(path):
        path.stat()  # A missing file is named before any other is read.
        yield path
    elif matches := glob.glob(str(path), recursive=True):  # noqa: PTH207  # takes absolute patterns
        fixed = next(n for n, part in enumerate(path.parts) if glob.escape(part) != part)
        for match in _in_order(map(Path, matches)):
            _refuse_table(match.parent)
            # `**` leads into `_temporary`, where the parts of failed attempts are.
            if not any(map(_MARKER.fullmatch, match.parts[fixed:])):
                yield from _parts(match) if match.is_dir() else [match]
    else:
        raise StreamError(f"No file matches {path}.")


def _parts(folder: Path) -> Iterator[Path]:
    _refuse_table(folder)
    for path in _in_order(folder.iterdir()):
        if not (_HIDDEN.fullmatch(path.name) or _MARKER.fullmatch(path.name)):
            yield from _parts(path) if path.is_dir() else [path]


def _refuse_table(folder: Path) -> None:
    for log, kind in _TABLE_LOGS.items():
        if (folder / log).is_dir():
            raise StreamError(
                f"{folder} is a {kind} table, whose files also hold rows that were since deleted "
                "or rewritten. Export it as plain Parquet."
            )


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """part-2 before part-10, since the first event with an id is the one that counts."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
