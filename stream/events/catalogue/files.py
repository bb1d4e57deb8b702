"""A catalogue from files or from a table in memory, in any format that events come in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from stream.errors import StreamError
from stream.events.batch import Batch
from stream.events.catalogue.entries import BadTimeError, Entry, decode_entry
from stream.events.catalogue.mapping import CatalogueMapping
from stream.events.files.cells import as_lists
from stream.events.files.chunk import Chunk
from stream.events.files.frames import split_frame
from stream.events.files.parts import Name, describe, find_files
from stream.events.files.read import Runs, naming, open_file, split_file, undecided
from stream.events.files.tables import Rows
from stream.events.options import ReadOptions, Wanted
from stream.events.paths import idle_among
from stream.events.records import sound_records
from stream.events.times import order_of

_TRIED_FOR_PATHS = 2000
_LISTS = ("concepts", "labels")
_OWN_COLUMNS = Wanted(
    "a catalogue needs the column item",
    "Rename one, or map them in a [catalogue] table of the settings",
    needed=["item"],
    optional=["title", "published", "withdrawn", *_LISTS, "concept", "label"],
    identifiers=["item"],
    nullable=["item", "published", "withdrawn", *_LISTS, "concept", "label"],
)


@dataclass
class Listing:
    source: str  # a name for messages
    entries: list[Entry] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # one for each bad row, with its place
    # The mapping's paths that lead nowhere in the first records. They may be misspelt.
    idle_paths: list[str] | None = None

    def notes(self) -> Iterator[str]:
        if bad := len(self.faults):
            records = bad + len(self.entries)
            yield f"{self.source}: {bad:,} of {records:,} records are bad and were left out."
        if self.idle_paths:
            yield (
                f"{self.source}: the first records have nothing at {', '.join(self.idle_paths)}. "
                "Check the spelling in [catalogue]."
            )


class CatalogueReader:
    """Raises StreamError if no entry can be read, and with `strict` at the first bad row."""

    def __init__(
        self, mapping: CatalogueMapping | None, options: ReadOptions, *, strict: bool
    ) -> None:
        self._mapping, self._strict = mapping, strict
        wanted = _columns_of(mapping) if mapping else _OWN_COLUMNS
        self._options = ReadOptions(times=options.times, encoding=options.encoding, table=wanted)

    def read_files(self, names: Sequence[Name]) -> Listing:
        listing = Listing(describe(names))
        for path in find_files(names):
            with naming(str(path)), open_file(path) as opened:
                self._read(listing, str(path), split_file(opened, self._options))
        return _if_any(listing)

    def read_frame(self, name: str, frame: Any) -> Listing:
        listing = Listing(name)
        with naming(name):
            self._read(listing, name, split_frame(frame, self._options))
        return _if_any(listing)

    def _read(self, listing: Listing, source: str, runs: Runs) -> None:
        before = 0
        for records, lines in runs:
            if self._mapping and listing.idle_paths is None and lines:
                first = sound_records(records[:_TRIED_FOR_PATHS])
                listing.idle_paths = idle_among(self._mapping.written_paths, first)
            if isinstance(records, Rows) and not self._mapping:
                records = _with_lists(records)
            chunk = Chunk(records, lines, Batch(), before=before)
            for row, outcome in enumerate(self._in_order_of_dates(records, lines)):
                if isinstance(outcome, ValueError):
                    fault = f"{chunk.place(row)}: {outcome}"
                    if self._strict:
                        raise StreamError(fault)
                    listing.faults.append(f"{source}, {fault}.")
                elif outcome:
                    listing.entries.append(outcome)
            before += len(lines)

    def _in_order_of_dates(
        self, records: Sequence[bytes], lines: list[int]
    ) -> list[Entry | ValueError | None]:
        """One date such as 31/01/2025 shows the order of day and month for all."""
        outcomes = list(self._decode(records))
        dates = {
            line: one.undecided
            for line, one in zip(lines, outcomes, strict=True)
            if isinstance(one, BadTimeError) and one.undecided
        }
        if not dates:
            return outcomes
        if not (order := order_of(dates.values())):
            raise undecided(*min(dates.items()))
        self._options = replace(self._options, times=order)
        return list(self._decode(records))

    def _decode(self, records: Sequence[bytes]) -> Iterator[Entry | ValueError | None]:
        refused = records.refused if isinstance(records, Rows) else {}
        for row, record in enumerate(records):
            try:
                if row in refused:
                    yield ValueError(refused[row])
                else:
                    yield decode_entry(record, self._mapping, self._options)
            except ValueError as error:
                yield error.with_traceback(None)


def _with_lists(rows: Rows) -> Rows:
    table = rows.table
    for place, name in enumerate(table.schema.names):
        if name in _LISTS:
            table = table.set_column(place, name, as_lists(table[name], split=True))
    return replace(rows, table=table)


def _columns_of(mapping: CatalogueMapping) -> Wanted:
    return Wanted(
        f"[catalogue] needs the columns {', '.join(dict.fromkeys(mapping.paths))}",
        "Correct the table in the settings",
        needed=mapping.paths,
        identifiers=mapping.item,
        nullable=[*mapping.item, *mapping.published],
    )


def _if_any(listing: Listing) -> Listing:
    if not listing.entries:
        cause = f"See {listing.faults[0]}" if listing.faults else "It is empty, or all are skipped."
        raise StreamError(
            f"{listing.source} holds no items. {cause} An item is a row with the column item, or a "
            'line like {"item": "https://example.org/story", "title": "A story"}'
        )
    return listing
