from hypothesis import given
from hypothesis import strategies as st

from stream.broker.internals.records import Head, encode_headers, encode_record, read_batches
from stream.events.lines import Lines

TEXTS = st.binary(max_size=200)
HEADERS = st.lists(st.tuples(st.text(max_size=3), TEXTS), max_size=2)


@given(st.lists(st.tuples(st.none() | TEXTS, TEXTS, HEADERS), min_size=1))
def test_values_with_no_null_come_as_the_lines_that_the_decoder_would_make(records):
    body = b"".join(encode_record(place, *record) for place, record in enumerate(records))
    read = read_batches([(Head(0, 0, False, len(records)), body)])
    keys, values, _ = map(list, zip(*records, strict=True))
    assert (list(read.keys), list(read.values)) == (keys, values)
    assert read.values.data == Lines.of(values).data


@given(HEADERS)
def test_headers_may_be_encoded_in_advance(headers):
    in_advance = encode_record(1, b"k", b"v", encode_headers(headers))
    assert in_advance == encode_record(1, b"k", b"v", headers)
