"""Globo's three million news clicks as events, for `make bench ARGS="--clicks globo.jsonl"`.

    python -m benchmarks.globo clicks/ > globo.jsonl

The folder holds the hourly CSV files of "News Portal User Interactions by Globo.com" (Moreira,
Ferreira and da Cunha, 2018), which is for non-commercial research and is not part of the project.
"""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream.events.times import unix_time

# The recording stops here, but for a few clicks weeks later.
END = "2017-10-17T06:00:00Z"
COLUMNS = {"user_id": pa.string(), "click_timestamp": pa.int64(), "click_article_id": pa.string()}


def main(folder: Path) -> None:
    wanted = pyarrow.csv.ConvertOptions(column_types=COLUMNS, include_columns=list(COLUMNS))
    hours = [pyarrow.csv.read_csv(path, convert_options=wanted) for path in folder.glob("*.csv")]
    clicks = pa.concat_tables(hours).rename_columns(["user", "time", "item"])
    clicks = clicks.filter(pc.field("time") < int(unix_time(END)) * 1000)
    clicks = clicks.sort_by([(name, "ascending") for name in ("time", "user", "item")])
    for batch in clicks.to_batches(10_000):
        sys.stdout.writelines(
            f"{json.dumps(c, separators=(',', ':'))}\n" for c in batch.to_pylist()
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
