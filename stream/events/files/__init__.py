"""Reading files: JSON Lines, JSON, CSV, TSV and Parquet."""
