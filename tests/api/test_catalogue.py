import pyarrow as pa
import pytest

import stream
from tests.feeds import at

CLICKS = pa.table({"user": ["ann", "bob"], "time": [at(0), at(0.5)], "item": ["a", "b"]})
STORIES = {"id": ["a", "b", None], "desk": ["Science"] * 3, "headline": ["A", "B", "C"]}
MAPPING = {"item": "id", "title": "headline", "concepts": {"section": "desk"}}


def test_a_catalogue_reaches_lists_profiles_and_recommendations():
    assert not len(stream.load(CLICKS).similar_users())
    with pytest.warns(UserWarning, match="the catalogue, line 3: id: missing"):
        events = stream.load(CLICKS, catalogue=STORIES, catalogue_mapping=MAPPING)
    assert events.similar_users()["because"].to_pylist() == [["section:science"]] * 2
    assert events.profile("ann").concepts == ["item:a", "section:science"]
    assert events.recommendations()["title"].to_pylist() == ["B", "A"]


def test_a_withdrawn_item_is_not_offered(tmp_path):
    (path := tmp_path / "items.csv").write_text("item,withdrawn\na,yes\nb,no\n")
    assert stream.load(CLICKS, catalogue=path).recommendations()["item"].to_pylist() == ["b"]
