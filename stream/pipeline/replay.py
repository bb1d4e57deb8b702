"""Counting a file's events in memory as the store does in Redis, and choosing its window."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.errors import StreamError
from stream.events.batch import Batch, DecodedControl
from stream.events.files.chunk import Chunk
from stream.model.arrays import Ints
from stream.pipeline.catalogue import NO_CATALOGUE, hiding_withdrawn
from stream.pipeline.counts import COUNTS, handles_in
from stream.pipeline.erasure import Erasures
from stream.timeline.window import Window, rfc3339
from stream.timeline.witnesses import WITNESSES, WITNESSES_OF_A_USER, Evidence, Witness

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_LINES_NAMED = 10
_LINE_BITS = 40


@dataclass(frozen=True)
class Counted:
    counts: pa.Table
    erasures: Erasures
    interval: int
    # For each event counted, other than a "not this", its time, and its line with its
    # file's place in `sources` above the low _LINE_BITS.
    times: npt.NDArray[np.float64]
    lines: npt.NDArray[np.int64]
    catalogue: pa.Table
    newest: Sequence[Witness]
    sources: Sequence[str]  # the files' names

    def default_end(self, intervals: int) -> int:
        """The interval after the last event's, by the clock's rule for passing over strays."""
        evidence = Evidence(self.newest, self.interval, intervals)
        return int(evidence.step_from(evidence.time) // self.interval) + 1

    def lines_beyond(self, end: int) -> str:
        """Where the events are that are too new for a window that ends at interval `end`."""
        beyond = np.unique(self.lines[self.times >= end * self.interval])
        by_file: dict[str, list[str]] = {}
        for place in beyond[:_LINES_NAMED].tolist():
            file, line = divmod(place, 1 << _LINE_BITS)
            by_file.setdefault(self.sources[file], []).append(str(line))
        named = "; ".join(
            f"{source}, {'line' if len(lines) == 1 else 'lines'} {', '.join(lines)}"
            for source, lines in by_file.items()
        )
        more = len(beyond) - _LINES_NAMED
        return f"{named} and {more:,} more" if more > 0 else named


def count(chunks: Iterable[Chunk], interval: int, catalogue: pa.Table = NO_CATALOGUE) -> Counted:
    """Count each event once, leaving out repeated ids and all that a `forget` covers."""
    parts: list[pa.RecordBatch] = []
    controls: list[DecodedControl] = []
    sources: dict[str, int] = {}
    for chunk in chunks:
        file = sources.setdefault(chunk.source, len(sources))
        lines = np.array(chunk.lines, np.int64) + (file << _LINE_BITS)
        parts.append(_compact(chunk.batch.events, lines, interval))
        controls += chunk.batch.controls
    parts = parts or [_compact(Batch().events, np.zeros(0, np.int64), interval)]
    erasures = hiding_withdrawn(Erasures.from_controls(controls, interval), catalogue)

    events = pa.Table.from_batches(parts)
    keep = _first_of_its_id(events["id"].to_numpy(), events["interval"].to_numpy())
    survives = np.concatenate(
        [erasures.survives(part["user"], part["interval"].to_numpy()) for part in parts]
    )
    for erased in map(_mentions, events.filter(~survives).to_batches()):
        handles = handles_in(erased["user"], erased["concept"])
        erasures = erasures.forgetting(erasures.mentions_of(handles))
    keep &= survives
    if not keep.all():
        events = events.filter(keep)
    counts = pa.Table.from_batches(map(_mentions, events.to_batches()), COUNTS)
    active = events.select(["time", "line", "user"]).filter(pc.greater(events["weight"], 0))
    times, lines = active["time"].to_numpy(), active["line"].to_numpy()
    newest = _newest(active["user"], times)
    return Counted(counts, erasures, interval, times, lines, catalogue, newest, list(sources))


def _newest(users: pa.ChunkedArray, times: npt.NDArray[np.float64]) -> list[Witness]:
    """The twin of step 5 in store/lua/count.lua."""
    rows = np.arange(len(times))
    while True:
        older = max(len(rows) - WITNESSES, 0)
        best = sorted(rows[np.argpartition(times[rows], older)[older:]], key=times.__getitem__)
        found = [Witness(float(times[row]), users[row].as_py()) for row in best]
        shares = Counter(one.user for one in found)
        if max(shares.values(), default=0) <= WITNESSES_OF_A_USER:
            return found
        user = max(shares, key=shares.__getitem__)
        own = [row for row, one in zip(best, found, strict=True) if one.user == user]
        others = ~pc.is_in(users, pa.array([user])).to_numpy()
        rows = np.append(rows[others[rows]], own[-WITNESSES_OF_A_USER:])


def _compact(events: pa.RecordBatch, lines: npt.NDArray[np.int64], interval: int) -> pa.RecordBatch:
    """The events with names as dictionaries, since a whole file of them stays in memory."""
    concepts = events["concepts"]
    intervals, seconds = np.divmod(events["time"].to_numpy(), interval)
    return pa.record_batch(
        {
            "line": pa.array(lines, pa.int64()).take(events["row"]),
            "user": events["user"].dictionary_encode(),
            "id": events["id"],
            "time": events["time"],
            "interval": intervals.astype(np.int64),
            "second": seconds.astype(np.int32),
            "weight": events["weight"],
            "concepts": pa.ListArray.from_arrays(
                concepts.offsets, concepts.values.dictionary_encode()
            ),
        }
    )


def _first_of_its_id(
    ids: npt.NDArray[np.uint64], intervals: npt.NDArray[np.int64]
) -> npt.NDArray[np.bool_]:
    """The twin of the id check in store/count.lua."""
    keys = ids + intervals.astype(np.uint64) * _GOLDEN_RATIO
    keep: npt.NDArray[np.bool_] = ids == 0
    ordered = np.sort(keys[~keep])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    # Few ids repeat, and only those need the far slower stable sort.
    suspect = pc.is_in(keys, pa.array(repeated)).to_numpy(zero_copy_only=False) & ~keep
    suspects = np.flatnonzero(suspect)
    keep = ~suspect
    keep[suspects[np.unique(keys[suspects], return_index=True)[1]]] = True
    return keep


def _mentions(events: pa.RecordBatch) -> pa.RecordBatch:
    each = events.select(["user", "interval", "weight", "second"]).take(
        pc.list_parent_indices(events["concepts"])
    )
    user, *numbers = each.columns
    return pa.record_batch([user, events["concepts"].flatten(), *numbers], COUNTS)


def choose_window(
    counted: Counted, until: float | None, intervals: int, source: str, note: Callable[[str], None]
) -> Window:
    """The window that ends at `until`, by default with the last event's interval."""
    require_events(counted, source)
    seconds, times = counted.interval, counted.times
    end = counted.default_end(intervals) if until is None else int(until // seconds)
    window = Window(end, intervals, seconds)
    if until is None and (lines := counted.lines_beyond(end)):
        note(
            f"{lines}: dated long after the other events, so the window ends at {window.end_time} "
            "without them. Pass --until to choose another end."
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
