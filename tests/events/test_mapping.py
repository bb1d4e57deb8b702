import numpy as np
import pytest

from stream.errors import StreamError
from stream.settings import Settings, load_settings
from tests.events.decoded import NOON, NOON_SECONDS, is_skipped, only_event, reason

MAPPING = {
    "user": "actor.id",
    "time": "meta.at",
    "id": "uuid",
    "item": "lines.0.sku",
    "event_type": "action",
    "weights": {"view": 1, "buy": 5},
    "concepts": {"brand": "lines.brand", "tag": ["labels", "size"]},
    "separator": "|",
}
READER = Settings(input=MAPPING).read_options
ORDER = {
    "uuid": "a1",
    "action": "buy",
    "actor": {"id": 7},
    "meta.at": NOON,
    "lines": [{"sku": 11, "brand": "Acme"}, {"sku": 12, "brand": None}, {"brand": "Zed"}],
    "labels": ["sale| new", ""],
    "size": 42,
}


def test_mapped_record_is_the_event_that_it_describes():
    concepts = ["brand:acme", "brand:zed", "tag:sale", "tag:new", "tag:42"]
    own = {"user": "7", "time": NOON, "id": "a1", "item": "11", "weight": 5, "concepts": concepts}
    assert only_event(ORDER, options=READER) == only_event(own)


def test_other_event_types_are_skipped_whatever_else_they_lack():
    assert is_skipped({"action": "heartbeat"}, options=READER)


def test_kafka_timestamp_serves_only_where_there_is_no_time():
    options = {"options": READER, "stamps": np.array([NOON_SECONDS + 60.0])}
    assert only_event(ORDER, **options)["time"] == NOON_SECONDS
    assert only_event(ORDER | {"meta.at": None}, **options)["time"] == NOON_SECONDS + 60


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"actor": "ann"}, "actor.id: missing"),
        ({"meta.at": None}, "meta.at: missing"),
        ({"actor": [{"id": 1}, {"id": 2}]}, "actor.id: should be one value"),
        ({"size": {"eu": 42}}, "size: should be text"),
        ({"size": "x" * 300}, "concepts: one is over 256"),
    ],
)
def test_bad_record_names_its_path(change, expected):
    assert reason(ORDER | change, options=READER).startswith(expected)


def test_foreign_record_cannot_be_a_control():
    on_topic = READER.on_topic(own=False)
    assert only_event(ORDER | {"control": "forget"}, options=on_topic)["user"] == "7"


def test_mapping_is_not_applied_to_our_own_topic():
    own = {"user": "ann", "time": NOON, "concepts": ["a"]}
    assert only_event(own, options=READER.on_topic(own=True))["concepts"] == ["a"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"input": {"user": "u"}}, "should name concepts"),
        ({"input": MAPPING | {"weights": {}}}, "both event_type and weights"),
        ({"input": MAPPING | {"usr": "u"}}, "usr: no such setting"),
        ({"day_first": True, "month_first": True}, "exclude each other"),
        ({"encoding": "hex"}, "should be a text encoding"),
    ],
)
def test_wrong_settings_are_refused(flags, expected):
    with pytest.raises(StreamError, match=expected):
        load_settings(flags)
