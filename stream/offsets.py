"""Offsets in the input. A mark is a stored offset, with the id of its topic."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

# What version 0.1.0 stored for a topic with no id. It stands for the topic as it is now.
NO_ID = "None"


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}"


class Mark(NamedTuple):
    """The next offset to read. The id tells a topic from a later one of the same name."""

    topic_id: str
    offset: int


class Span(NamedTuple):
    """The offsets of the records read from one partition, and the place after them.

    The end can lie further on than the last record: transaction markers take offsets too.
    """

    offsets: npt.NDArray[np.int64]
    end: Mark

    @classmethod
    def empty(cls, end: Mark) -> Span:
        return cls(np.empty(0, np.int64), end)


def offset_in(topic_id: str, mark: Mark | None) -> int:
    """A missing mark, or one from an earlier topic of that name, means the beginning."""
    return mark.offset if mark and mark.topic_id in (topic_id, NO_ID) else 0
