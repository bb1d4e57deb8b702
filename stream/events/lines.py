"""JSON Lines: many records in one buffer, so that none needs a Python object of its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

Positions = npt.NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Lines(Sequence[bytes]):
    """Records with a line feed after each, and only white space besides."""

    data: bytes
    starts: Positions
    ends: Positions

    @classmethod
    def of(cls, records: Sequence[bytes | None]) -> Self:
        values = [record or b"" for record in records]
        lengths = np.fromiter(map(len, values), np.intp, len(values))
        ends = np.cumsum(lengths + 1) - 1
        return cls(b"\n".join([*values, b""]), ends - lengths, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        return self.data[self.starts[row] : self.ends[row]]

    def braced(self) -> npt.NDArray[np.bool_]:
        """Which records start with { and end with }, but for a line ending."""
        data, last = np.frombuffer(self.data, np.uint8), self.ends - 1
        for ending in b"\n\r":
            last -= (data[last] == ending) & (last > self.starts)
        braced: npt.NDArray[np.bool_] = (data[self.starts] == ord("{")) & (data[last] == ord("}"))
        return braced

    def take(self, rows: Positions) -> list[bytes]:
        places = zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        return [self.data[start:end] for start, end in places]

    def text_of(self, rows: Positions) -> bytes | memoryview:
        """Ascending rows as JSON Lines."""
        if rows[-1] - rows[0] == len(rows) - 1:
            return memoryview(self.data)[self.starts[rows[0]] : self.ends[rows[-1]]]
        return b"\n".join(self.take(rows))


def split_lines(blocks: Iterable[bytes], longest: int) -> Iterator[tuple[Lines, list[int]]]:
    """The lines that are not blank, with their numbers."""
    first, rest = 1, b""
    for block in blocks:
        whole = block.rfind(b"\n") + 1
        if whole:
            lines, numbers, count = _split(b"".join([rest, memoryview(block)[:whole]]))
            yield lines, (numbers + first).tolist()
            first, rest = first + count, b""
        # An endless line is cut just past the limit, so it is refused without filling memory.
        if len(rest) <= longest:
            rest += block[whole:]
    if rest.strip():
        yield Lines.of([rest]), [first]


def _split(data: bytes) -> tuple[Lines, Positions, int]:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    lines = Lines(data, np.concatenate([[0], ends[:-1] + 1]), ends)
    filled = lines.ends > lines.starts
    unsure = np.flatnonzero(filled & ~lines.braced())
    filled[unsure] = [bool(lines[row].strip()) for row in unsure]
    rows = np.flatnonzero(filled)
    return Lines(data, lines.starts[rows], ends[rows]), rows, len(ends)
