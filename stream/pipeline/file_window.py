"""The window of a file that `replay` and the Python API show, and what to say about it."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.errors import StreamError
from stream.model.arrays import Ints
from stream.pipeline.replay import Counted
from stream.pipeline.window import Window, rfc3339


def choose_window(
    counted: Counted, until: float | None, intervals: int, source: str, note: Callable[[str], None]
) -> Window:
    """The window that ends at `until`, by default with the last event's interval."""
    require_events(counted, source)
    seconds, times = counted.interval, counted.times
    end = counted.default_end() if until is None else int(until // seconds)
    window = Window(end, intervals, seconds)
    if until is None and (lines := counted.lines_beyond(end)):
        note(
            f"{source}, {'line' if len(lines) == 1 else 'lines'} {', '.join(map(str, lines))}: "
            f"dated long after the other events, so the window ends at {window.end_time} without "
            "them. Pass --until to choose another end."
        )
    if until is not None and until % seconds:
        note(f"--until is inside an interval. The window ends at {window.end_time}.")
    if not np.any((times >= window.start * seconds) & (times < end * seconds)):
        note(
            f"No events from {window.start_time} to {window.end_time}. Those in {source} run "
            f"from {rfc3339(times.min())} to {rfc3339(times.max())}."
        )
    return window


def require_events(counted: Counted, source: str) -> None:
    if not len(counted.times):
        raise StreamError(f"{source} has no events that are not forgotten.")


def rows_of(wanted: Sequence[str], users: pa.Array) -> Ints:
    """The places of some users among those of a window."""
    rows = pc.index_in(pa.array(wanted, pa.string()), users).to_pylist()
    if None in rows:
        raise StreamError(f"The user {wanted[rows.index(None)]!r} is not in the window.")
    return np.array(rows)


def no_items(kind: str, window: Window) -> StreamError:
    return StreamError(
        f"Nothing to recommend: no concept of the kind '{kind}' was shared from "
        f"{window.start_time} to {window.end_time}. Give events an item, or choose another kind "
        "with --recommend."
    )
