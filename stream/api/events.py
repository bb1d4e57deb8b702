"""Events in memory, and all that can be asked of them."""

import os
import warnings
from collections.abc import Generator, Mapping
from datetime import date
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from stream.api.results import Profile, items_table, lists_table, profile_of
from stream.errors import StreamError
from stream.evaluation import period_in_days
from stream.evaluation.report import Report, measure
from stream.evaluation.split import Split
from stream.events.catalogue.files import CatalogueReader, Listing
from stream.events.files.chunk import Chunk
from stream.events.files.frames import read_frame
from stream.events.files.parts import describe, find_files
from stream.events.files.recording import idle_paths_note, read_files
from stream.events.options import ReadOptions
from stream.events.times import unix_time
from stream.pipeline.catalogue import NO_CATALOGUE, catalogue_of
from stream.pipeline.compute import compute
from stream.pipeline.neighbours import wrong_kinds
from stream.pipeline.replay import Counted, choose_window, count, no_items, require_events
from stream.settings import Settings, load_settings
from stream.settings.sections import Reading
from stream.timeline.window import Window

Time = str | float | date
TABLE = "the table"


def load(
    source: Any,
    *,
    catalogue: Any = None,
    catalogue_mapping: Mapping[str, Any] | None = None,
    strict: bool = False,
    **settings: Any,
) -> Events:
    """Read a file, a glob, a folder or a list of them, or an Arrow table or a data frame.

    `catalogue` is any of those too, with a row for each item, and `catalogue_mapping` its
    `[catalogue]` table. `settings` are the flags, with underscores: `interval="6h"`. They hold for
    every later call that does not give its own. Bad rows are left out with a warning, or raise
    StreamError if `strict`.
    """
    chosen = load_settings(
        settings | ({"catalogue": catalogue_mapping} if catalogue_mapping else {})
    )
    name, chunks, faults = read_source(source, chosen.read_options, strict=strict)
    described = NO_CATALOGUE
    if catalogue is not None:
        listing = _read_catalogue(catalogue, chosen, strict=strict)
        described, faults = catalogue_of(listing.entries), faults + listing.faults
        if listing.idle_paths:
            warnings.warn(" ".join(listing.notes()), stacklevel=2)
    if faults:
        summary = f"Bad rows left out: {len(faults):,}, all listed in .rejected. The first:"
        warnings.warn(f"{summary} {faults[0]}", stacklevel=2)
    return Events(name, chunks, faults, settings, described)


class Events:
    """What `load` returns.

    `until` is the window's end, by default that of the last event's interval. A time is text, a
    date, a datetime or Unix seconds, and UTC unless it has a zone.
    """

    def __init__(
        self,
        name: str,
        chunks: list[Chunk],
        rejected: list[str],
        settings: Mapping[str, Any],
        catalogue: pa.Table,
    ) -> None:
        self.rejected = rejected
        self._name, self._settings = name, dict(settings)
        self._size = sum(len(chunk.batch.events) for chunk in chunks)
        self._counted_by = lru_cache(maxsize=2)(partial(count, chunks, catalogue=catalogue))

    def __repr__(self) -> str:
        return f"<{self._size:,} events from {self._name}>"

    def similar_users(self, until: Time | None = None, **settings: Any) -> pa.Table:
        """Every user's list, as the columns user, rank, neighbour, score and because."""
        chosen, counted, window = self._window(until, settings)
        outputs = compute(
            counted.counts,
            window,
            chosen.similarity_config,
            None,
            counted.erasures,
            catalogue=counted.catalogue,
        )
        if fault := wrong_kinds(outputs.summary, chosen.similarity_config):
            raise StreamError(fault)
        return lists_table(outputs.lists)

    def recommendations(self, until: Time | None = None, **settings: Any) -> pa.Table:
        """Every user's items, as the columns user, rank, item, title, score and neighbours."""
        chosen, counted, window = self._window(until, settings)
        outputs = compute(
            counted.counts,
            window,
            chosen.similarity_config,
            chosen.recommend_config,
            counted.erasures,
            catalogue=counted.catalogue,
        )
        if outputs.recommendations is None:
            raise no_items(chosen.recommend, window)
        return items_table(outputs.recommendations)

    def profile(self, user: str | int, until: Time | None = None, **settings: Any) -> Profile:
        """A user's signals, and their Haar coefficients at `level`."""
        chosen, counted, window = self._window(until, settings)
        return profile_of(str(user), counted, window, chosen.similarity_config)

    def evaluate(
        self,
        split: Time | None = None,
        *,
        test_days: float | None = None,
        test_hours: float | None = None,
        items: bool = False,
        by_kind: bool = False,
        sweep: bool = False,
        **settings: Any,
    ) -> Report:
        """Train on the window before `split` and test on what follows, as `evaluate` does."""
        chosen, counted = self._counted(settings)
        require_events(counted, self._name)
        days = period_in_days(test_days, test_hours)
        return measure(
            Split.choose(counted, _seconds("split", split), chosen.intervals, days),
            chosen.similarity_config,
            chosen.recommend_config,
            chosen.every,
            only_items=items,
            by_kind=by_kind,
            sweep_with=self._counted_by if sweep else None,
        )

    def _counted(self, settings: Mapping[str, Any]) -> tuple[Settings, Counted]:
        if late := sorted(settings.keys() & Reading.model_fields.keys()):
            raise StreamError(f"{late[0]} says how events are read, so give it to load().")
        chosen = load_settings({**self._settings, **settings})
        return chosen, self._counted_by(chosen.interval)

    def _window(
        self, until: Time | None, settings: Mapping[str, Any]
    ) -> tuple[Settings, Counted, Window]:
        chosen, counted = self._counted(settings)
        # The warning points at the line that called one of the methods above.
        note = partial(warnings.warn, stacklevel=4)
        end = _seconds("until", until)
        return chosen, counted, choose_window(counted, end, chosen.intervals, self._name, note)


def _seconds(name: str, time: Time | None) -> float | None:
    try:
        return None if time is None else unix_time(str(time), "any")
    except ValueError as error:
        raise StreamError(f"{name}: {error}.") from None


def read_source(
    source: Any, options: ReadOptions, *, strict: bool
) -> tuple[str, list[Chunk], list[str]]:
    """A name for messages, the chunks without their raw records, and a message for each bad row."""
    if names := _file_names(source):
        name, read = describe(names), read_files(find_files(names), options=options)
    else:
        name, read = TABLE, read_frame(TABLE, source, options)
    chunks, faults = list[Chunk](), list[str]()
    for chunk in read:
        if not chunks and (note := idle_paths_note(chunk)):
            warnings.warn(note, stacklevel=3)
        faults += [f"{chunk.where(row)}: {why}." for row, why in chunk.batch.rejections]
        if strict and faults:
            raise StreamError(faults[0])
        chunks.append(chunk.without_records())
    if not any(len(chunk.batch.events) for chunk in chunks):
        cause = faults[0] if faults else "An event needs a user, a time, and concepts or an item."
        raise StreamError(f"No events in {name}. {cause}")
    return name, chunks, faults


def _read_catalogue(source: Any, settings: Settings, *, strict: bool) -> Listing:
    reader = CatalogueReader(settings.catalogue, settings.read_options, strict=strict)
    names = _file_names(source)
    return reader.read_files(names) if names else reader.read_frame("the catalogue", source)


def _file_names(source: Any) -> list[Any]:
    """None of them if the source is a table."""
    names = list(source) if isinstance(source, list | tuple | set | Generator | map) else [source]
    return names if all(isinstance(name, str | os.PathLike) for name in names) else []
