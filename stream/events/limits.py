"""The limits on events and controls, checked in this one place whatever format they came in."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from stream.events.batch import filled, lengths, weights
from stream.events.schema import (
    MAX_CONCEPTS,
    MAX_ITEM_LENGTH,
    MAX_NAME_LENGTH,
    MAX_SECONDS_AHEAD,
    MAX_WEIGHT,
)

Mask = npt.NDArray[np.bool_]

_YEAR_9999 = 253_370_764_800


def breaches(
    fields: pa.RecordBatch, arrived: npt.NDArray[np.float64]
) -> Iterator[tuple[Mask, str]]:
    """For each limit, the rows of `fields` that are past it, and the reason to give."""
    yield filled(fields["user"]) & (lengths(fields["user"]) == 0), "user: empty"
    for name, most in ("user", MAX_NAME_LENGTH), ("id", MAX_NAME_LENGTH), ("item", MAX_ITEM_LENGTH):
        yield _longer(fields[name], most), f"{name}: over {most:,} characters"

    time, is_event = fields["time"].to_numpy(), ~filled(fields["control"])
    yield time < 0, "time: before 1970"
    # A control never moves the clock, so it may be dated ahead.
    ahead = (is_event & (time > arrived + MAX_SECONDS_AHEAD)) | (time >= _YEAR_9999)
    yield ahead, f"time: over {MAX_SECONDS_AHEAD // 60} minutes in the future"

    weight = weights(fields)
    whole = (weight >= 1) & (weight <= MAX_WEIGHT) & (weight == np.floor(weight))
    yield ~whole, f"weight: should be a whole number from 1 to {MAX_WEIGHT:,}"

    concepts = fields["concepts"]
    yield lengths(concepts) > MAX_CONCEPTS, f"concepts: over {MAX_CONCEPTS:,} of them"
    if (long := _longer(concepts.flatten(), MAX_NAME_LENGTH)).any():
        owners = np.zeros(len(fields), bool)
        owners[pc.list_parent_indices(concepts).to_numpy()[long]] = True
        yield owners, f"concepts: one is over {MAX_NAME_LENGTH} characters"


def _longer(texts: pa.Array, most: int) -> Mask:
    # Counting bytes is free, and no text has more characters than bytes.
    if lengths(texts).max(initial=0) <= most:
        return np.zeros(len(texts), bool)
    longer: Mask = pc.fill_null(pc.utf8_length(texts), 0).to_numpy() > most
    return longer
