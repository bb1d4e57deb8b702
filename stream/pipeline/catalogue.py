"""What a publisher says about its items: titles, ages, concepts and labels."""

import pyarrow as pa

# One row for each item, in any order. Lists are empty rather than null, and have no repeats.
CATALOGUE = pa.schema(
    [
        ("item", pa.string()),  # as written, with no prefix
        ("title", pa.string()),  # or null
        ("published", pa.float64()),  # Unix seconds, or null
        ("concepts", pa.list_(pa.string())),  # normalised; they enter readers' profiles
        ("labels", pa.list_(pa.string())),  # normalised; they only filter
        ("withdrawn", pa.bool_()),  # as if hidden; such a row says nothing else
    ]
)

NO_CATALOGUE = CATALOGUE.empty_table()
