"""The table of counts that flows from a file or from Redis into the pipeline."""

import pyarrow as pa

NAME = pa.dictionary(pa.int32(), pa.string())

# Rows come in any order, rows with the same user, concept and interval add up, and each chunk
# may have dictionaries of its own, with entries that no row uses.
COUNTS = pa.schema(
    [("user", NAME), ("concept", NAME), ("interval", pa.int64()), ("count", pa.int64())]
)
