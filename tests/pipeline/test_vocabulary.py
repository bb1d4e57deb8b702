import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.errors import StreamError
from stream.pipeline.counts import NAME
from stream.pipeline.vocabulary import number_names


def check(chunks):
    names, rows = number_names(pa.chunked_array([pa.array(c, NAME) for c in chunks], NAME))
    texts = [text for chunk in chunks for text in chunk]
    assert names.to_pylist() == sorted(set(texts))
    assert names.take(rows).to_pylist() == texts


PREFIX = st.sampled_from(["", "tag:", "1234567", "item:https://example.org/"])
TEXT = st.builds(str.__add__, PREFIX, st.text("\0a\uff5e😀", max_size=3))


@given(st.lists(st.lists(TEXT, max_size=12), max_size=5))
def test_names_are_distinct_and_in_code_point_order(chunks):
    check(chunks)


def test_many_names_that_are_prefixes_of_each_other_are_in_order():
    rng = random.Random(1)
    check([["".join(rng.choices("\0aé", [1, 30, 1], k=rng.randrange(40))) for _ in range(5000)]])


def test_names_with_the_same_hash_stay_apart():
    # Among 200,000 names, about nine pairs have the same 31 bits.
    rng = random.Random(1)
    check([[f"tag:name{rng.randrange(400_000)}" for _ in range(20_000)] for _ in range(14)])


def test_names_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("stream.pipeline.vocabulary.MAX_TEXT_BYTES", 5)
    check([["ab", "cde"], ["ab"]])
    with pytest.raises(StreamError, match="2 different names take more than the limit"):
        check([["abc", "def"]])


def test_slices_of_one_dictionary_are_told_apart():
    names = pa.array(["c", "b", "a"])
    first = pa.array([0], pa.int32())
    chunks = [pa.DictionaryArray.from_arrays(first, names[start:][:1]) for start in (1, 0, 2, 1)]
    distinct, rows = number_names(pa.chunked_array(chunks))
    assert distinct.take(rows).to_pylist() == ["b", "c", "a", "b"]
