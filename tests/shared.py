"""The public data sets and reference lists, which are kept beside the project."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_file(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent: the public data is not part of the project")
    return path


def event_file(name):
    return shared_file(f"data/events/{name}.jsonl.gz")
