import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.events.decode import decode, decode_rest
from stream.events.mapped_columns import map_records
from stream.events.mapping import FieldMapping
from stream.events.options import ReadOptions
from tests.events.decoded import ARRIVED, NOON, NOON_SECONDS, contents

LINK = "https://example.org/a?utm_source=x"
USUAL = {"u": "ann", "t": NOON, "a": {"b": LINK, "c": 2}, "l": [{"k": "x", "v": "P|q"}], "e": "x"}
PATHS = st.sampled_from(
    ["u", "e", "a", "a.b", "a.c", "l", "l.v", "l.0.k", "l[?k=='x'].v", "length(l)", "none"]
)
SOME_PATHS = st.lists(PATHS, max_size=2)
MAPPINGS = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["u", ["a.c", "u"], ["none", "u"]]),
        "time": st.sampled_from(["t", ["none", "t"], []]),
        "concepts": st.fixed_dictionaries({"tag": SOME_PATHS}),
    },
    optional=dict.fromkeys(["id", "item", "title", "handle"], SOME_PATHS)
    | {
        "text": st.sampled_from(["e", "none"]),
        "weight": st.sampled_from(["a.c", "none"]),
        "separator": st.just("|"),
        "skip": st.sampled_from(["!u", "a.c > `2`", "starts_with(e, 'y')", ["a.b == '7'", "e"]]),
    },
)
TYPES = st.sampled_from([{}, {"event_type": "e", "weights": {"x": 2, "7": 0, "true": 1}}])
SCALARS = st.sampled_from(
    [
        *(None, True, 0, 7, 7.0, -1, 2.5, 20098, 20250131, 2**53 + 1, 2**70, 1e300),
        *(NOON_SECONDS * 10**power + 1 for power in (0, 1, 3, 4, 5, 6, 7, 8, 9)),
        *(NOON_SECONDS + 0.25, str(NOON_SECONDS), f"{NOON_SECONDS}000001", "2025-01-31", "1/2/25"),
        *("", " ", "x", "y", "7", "7.0", "É\u2003", "#a | b", "[1, 2]", '{"b": "z"}', "x" * 300),
    ]
)
KEYS = st.sampled_from([*USUAL, "b", "c", "k", "v", "a.b", "0", "control"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=3
)
CHANGES = st.dictionaries(KEYS, SCALARS | VALUES, max_size=2) | st.just({"control": "hide"})
RECORDS = st.lists(
    CHANGES.map(lambda change: json.dumps(USUAL | change).encode())
    | st.sampled_from([None, b"", b"[]", b"{", b"{}"]),
    min_size=1,
    max_size=5,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(MAPPINGS, TYPES, RECORDS, st.booleans())
def test_mapping_by_column_equals_mapping_one_by_one(mapping, types, records, on_topic):
    options = ReadOptions(mapping=FieldMapping(**mapping, **types), controls=not on_topic)
    stamps = NOON_SECONDS + np.arange(len(records)) / 8 if on_topic else None
    one_by_one = decode_rest(records, [], ARRIVED, options, stamps)
    assert contents(decode(records, ARRIVED, options, stamps)) == contents(one_by_one)


def test_usual_records_are_taken_by_column_even_beside_a_broken_one():
    mapping = FieldMapping(
        user=["none", "u"], time="t", item="a.b", concepts={"tag": "l.v"}, skip="e == 'y'"
    )
    records = [json.dumps(USUAL | change).encode() for change in ({}, {"e": "y"}, {"u": 7})]
    [(fields, skipped)] = map_records([*records, b"{"], ReadOptions(mapping=mapping), None)
    assert (fields["row"].to_pylist(), skipped) == ([0, 2], [1])


def test_long_batch_keeps_its_order_and_its_stamps():
    options = ReadOptions(mapping=FieldMapping(user="u", item="i", skip="!i"))
    items = [["a", "b"], "c", None, {}, 7] * 1500
    records = [json.dumps({"u": row, "i": item}).encode() for row, item in enumerate(items)]
    stamps = NOON_SECONDS + np.arange(len(records), dtype=float)
    batch = decode(records, ARRIVED, options, stamps)
    assert len(batch.events) == 4 * 1500
    assert contents(batch) == contents(decode_rest(records, [], ARRIVED, options, stamps))
