"""Titles and handles. They are counted like concepts, so they expire and are forgotten alike."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.limits import HANDLE_PREFIX, TITLE_PREFIX
from stream.model.arrays import Mask, run_bounds
from stream.pipeline.counts import rows_where, rows_within
from stream.pipeline.erasure import Erasures
from stream.pipeline.vocabulary import number_names
from stream.timeline.window import Window


def without_labels(counts: pa.Table) -> pa.Table:
    return rows_where(counts, lambda concepts: ~is_label(concepts))


def only_labels(counts: pa.Table) -> pa.Table:
    return rows_where(counts, is_label)


def read_handles(counts: pa.Table, window: Window, erasures: Erasures) -> dict[str, str]:
    """The handle of each user who has one and is not hidden."""
    rows = _by_users(_handle_rows(counts, window), erasures, hidden=False)
    if not len(rows):
        return {}
    users, user = number_names(rows["user"])
    texts, text = number_names(rows["concept"])
    newest = _newest(rows.append_column("text", [text]).append_column("owner", [user]))
    handles = pc.utf8_slice_codeunits(texts.take(newest["text"]), len(HANDLE_PREFIX))
    return dict(zip(users.take(newest["owner"]).to_pylist(), handles.to_pylist(), strict=True))


def hidden_handles(counts: pa.Table, window: Window, erasures: Erasures) -> list[str]:
    """Every handle that a hidden user has had in the window."""
    rows = _by_users(_handle_rows(counts, window), erasures, hidden=True)
    labels = rows["concept"].cast(pa.string()).unique().to_pylist()
    return [label.removeprefix(HANDLE_PREFIX) for label in labels]


def given_titles(counts: pa.Table, erasures: Erasures) -> set[tuple[str, str]]:
    """Every (item, title) that a user who is not hidden has given."""
    rows = _by_users(rows_where(counts, lambda c: _starts(c, TITLE_PREFIX)), erasures, hidden=False)
    labels = rows["concept"].cast(pa.string()).unique().to_pylist()
    return {label.removeprefix(TITLE_PREFIX).rpartition("\n")[::2] for label in labels}


def _handle_rows(counts: pa.Table, window: Window) -> pa.Table:
    return rows_within(rows_where(counts, lambda c: _starts(c, HANDLE_PREFIX)), window)


def _by_users(rows: pa.Table, erasures: Erasures, *, hidden: bool) -> pa.Table:
    if not erasures.hidden or not len(rows):
        return rows.slice(0, 0) if hidden else rows
    users, user = number_names(rows["user"])
    return rows.filter(erasures.hides(users)[user] == hidden)


def _newest(rows: pa.Table) -> pa.Table:
    """For each owner the text of the newest interval; of several, the commonest, then the first."""
    totals = rows.group_by(["owner", "interval", "text"]).aggregate([("count", "sum")])
    order = [("interval", "descending"), ("count_sum", "descending"), ("text", "ascending")]
    totals = totals.sort_by([("owner", "ascending"), *order])
    return totals.take(run_bounds(totals["owner"].to_numpy())[:-1])


def is_label(concepts: pa.Array) -> Mask:
    return _starts(concepts, TITLE_PREFIX) | _starts(concepts, HANDLE_PREFIX)


def _starts(concepts: pa.Array, prefix: str) -> Mask:
    return np.asarray(pc.starts_with(concepts, prefix).to_numpy(zero_copy_only=False), np.bool_)
