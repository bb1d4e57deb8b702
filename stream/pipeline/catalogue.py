"""What is known about items besides who read them: titles, ages, concepts and labels."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from stream.events.catalogue.entries import Entry
from stream.events.digests import item_digest
from stream.pipeline.erasure import Erasures

# One row for each item, in any order. Lists are empty rather than null, and have no repeats.
CATALOGUE = pa.schema(
    [
        ("item", pa.string()),  # as written, with no prefix
        ("title", pa.string()),  # or null
        ("published", pa.float64()),  # Unix seconds, or null
        ("concepts", pa.list_(pa.string())),  # normalised; they enter readers' profiles
        ("labels", pa.list_(pa.string())),  # normalised; they only filter
        ("withdrawn", pa.bool_()),  # as if hidden; such a row says nothing else
        # From a page that someone linked to. Nobody vouches for it, so it is not offered unread.
        ("extracted", pa.bool_()),
    ]
)

NO_CATALOGUE = CATALOGUE.empty_table()


def catalogue_of(entries: Iterable[Entry], *, extracted: bool = False) -> pa.Table:
    """A row for each item, from the last of its entries."""
    latest = {entry.item: entry for entry in entries}.values()
    columns = [[entry[place] for entry in latest] for place in range(len(Entry._fields))]
    return pa.table([*columns, [extracted] * len(latest)], CATALOGUE)


def hiding_withdrawn(erasures: Erasures, catalogue: pa.Table) -> Erasures:
    """The erasures, with every withdrawn item hidden too."""
    withdrawn = catalogue["item"].filter(catalogue["withdrawn"]).to_pylist()
    return replace(erasures, hidden=erasures.hidden.union(map(item_digest, withdrawn)))
