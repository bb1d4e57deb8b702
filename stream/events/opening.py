"""Opening a file or standard input, compressed or not, with a look at how it begins."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

STANDARD_INPUT = Path("-")

_HEAD_BYTES = 1 << 16
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY&SY": "bz2"}


@dataclass(frozen=True)
class Opened:
    head: bytes
    content: BinaryIO  # uncompressed and from its start; seekable only if it is `file`
    file: BinaryIO


@contextmanager
def open_file(path: Path) -> Iterator[Opened]:
    """Goes by the content, since a pipe has no name and a browser may unpack a .gz file."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        head, content = _peek(file)
        for magic, compression in _COMPRESSIONS.items():
            if head.startswith(magic):
                # Arrow closes the stream that it is given once it is done with it.
                source = io.BufferedReader(_Rewound(b"", content))
                head, content = _peek(pa.CompressedInputStream(source, compression))
                break
        yield Opened(head, content, file)


def _peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    head = stream.read(_HEAD_BYTES)
    if stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return head, stream
    return head, io.BufferedReader(_Rewound(head, stream), _HEAD_BYTES)


class _Rewound(io.RawIOBase):
    """A stream that cannot seek, with what was read from it put back."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
