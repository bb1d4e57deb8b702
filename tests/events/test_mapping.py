import json

import numpy as np
import pytest

from stream.errors import StreamError
from stream.events.mapping import FieldMapping
from stream.settings import Settings, load_settings
from tests.events.decoded import NOON, NOON_SECONDS, batch_of, is_skipped, only_event, reason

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


def mapped(**mapping):
    return Settings(input={"user": "u", "time": "t"} | mapping).read_options


def events(record, **mapping):
    batch = batch_of({"u": "ann", "t": NOON} | record, options=mapped(**mapping))
    assert batch.rejections == []
    return batch.events.to_pylist()


def concepts(record, **mapping):
    return [name for event in events(record, **mapping) for name in event["concepts"]]


@pytest.mark.parametrize(
    ("first", "user"),
    [("ann", "ann"), (0, "0"), *((none, "a1") for none in (None, "", "undefined", float("nan")))],
)
def test_list_of_paths_is_a_fallback(first, user):
    [event] = events({"u": first, "anon": "a1", "i": 1}, user=["u", "anon"], item=["j", "i"])
    assert (event["user"], event["concepts"]) == (user, ["item:1"])


def test_placeholder_is_a_name_where_there_is_nothing_to_fall_back_on():
    assert events({"u": "None", "i": 1}, item="i")[0]["user"] == "None"


def test_nan_is_no_concept():
    assert concepts({"c": ["a", float("nan")]}, concepts={"tag": "c"}) == ["tag:a"]


@pytest.mark.parametrize("gap", [", ", "\n "])
def test_path_goes_into_objects_as_pandas_writes_them(gap):
    pairs = f"[{{'key': 'a b', 'value': None}}{gap}{{'key': 'page', 'value': 'x y'}}]"
    assert concepts({"all": pairs}, item="all[?key=='page'].value") == ["item:x y"]


def test_record_with_nothing_at_any_path_names_them_all():
    assert reason({"t": NOON}, options=mapped(user=["a", "b"], item="i")).startswith("a or b: miss")


@pytest.mark.parametrize(("value", "weight"), [(3, 3), (3.0, 3), ("3", 3), ("3.0", 3), (None, 1)])
def test_weight_can_be_a_path(value, weight):
    assert events({"i": "a", "n": value}, item="i", weight="n")[0]["weight"] == weight


@pytest.mark.parametrize("value", [2.5, -1, "many", "1.000", True, 1001, {"a": 1}])
def test_weight_that_is_no_small_whole_number_is_refused(value):
    record = {"u": "ann", "t": NOON, "i": "a", "n": value}
    assert "should be a whole number" in reason(record, options=mapped(item="i", weight="n"))


def test_weight_of_a_type_multiplies_that_of_a_path_and_may_be_zero():
    mapping = FieldMapping(
        user="u", item="i", weight="n", event_type="e", weights={"5.0": 3, "dislike": 0}
    )
    weights = [
        [event["weight"] for event in mapping.apply({"u": "a", "n": 2, "e": kind}, NOON_SECONDS)]
        for kind in (5, 5.0, "5", "dislike", "other")
    ]
    assert weights == [[6], [6], [6], [0], []]


@pytest.mark.parametrize(
    ("condition", "met", "unmet"),
    [
        ("!u", {"u": None}, {}),
        ("!reader.id", {"reader": {"id": None}}, {"reader": {"id": "ann"}}),
        ("!reader.ids[0] && u", {"reader": {}}, {"reader": {"ids": [7]}}),
        ("!all[?key=='id'].value", {"all": []}, {"all": [{"key": "id", "value": 7}]}),
        ("context.bot", {"context": {"bot": True}}, {"context": {"bot": False}}),
        ("context.bot", {"context.bot": True}, {"context.bot": False}),
        (["false_alarm", "type != 'page'"], {"type": "track"}, {"type": "page"}),
        ("contains(agent || '', 'bot')", {"agent": "Googlebot"}, {}),
        # As a table's cells have them.
        ("bot", {"bot": "TRUE"}, {"bot": "false"}),
        ("bot", {"bot": 1}, {"bot": "0"}),
        ("bot", {"bot": "1.0"}, {"bot": "0.0"}),
        ("!human", {"human": "False"}, {"human": "True"}),
        ("bot", {"bot": "Yes"}, {"bot": "no"}),
        ("bot", {"bot": "crawler"}, {"bot": "NA"}),
        ("kind == ''", {"kind": None}, {"kind": "page"}),
        ("contains(`[404, 500]`, status)", {"status": "404"}, {"status": "200"}),
        ("!human", {"human": 0}, {"human": 1}),
        ("bot == `true`", {"bot": "True"}, {"bot": "False"}),
        ("seconds < `10`", {"seconds": "9"}, {"seconds": "10.5"}),
        ("seconds < `10`", {"seconds": "2,5"}, {"seconds": "12,5"}),
        ("seconds < `10`", {"seconds": 9}, {"seconds": "soon"}),
        ("context.bot", {"context": '{"bot": true}'}, {"context": '{"bot": false}'}),
    ],
)
def test_condition_skips_records(condition, met, unmet):
    record = {"u": "ann", "t": NOON, "i": "a"}
    assert is_skipped(record | met, options=mapped(item="i", skip=condition))
    assert concepts(record | unmet, item="i", skip=condition) == ["item:a"]


def test_condition_that_fails_on_a_record_refuses_it_without_quoting_it():
    options = mapped(item="i", skip="starts_with(agent, 'bot')")
    refused = reason({"u": "ann", "t": NOON, "agent": 12345}, options=options)
    assert refused.startswith("starts_with(agent, 'bot'): ")
    assert "12345" not in refused


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ({"skip": "type = 'page'"}, "input.skip.0: should be JMESPath"),
        ({"skip": "bot == true"}, "`true` in backticks"),
        ({"skip": 'type == "page"'}, "'page' in single quotes"),
        ({"skip": "begins(a, 'b')"}, "no function begins"),
        ({"skip": "contains(a)"}, "2 arguments, not 1"),
        ({"title": "params[?key=='a'.value"}, "input.title.0: should be JMESPath"),
        ({"user": []}, "input.user"),
    ],
)
def test_mistaken_expression_is_refused_with_the_settings(mapping, expected):
    with pytest.raises(StreamError, match=expected):
        load_settings({"input": {"user": "u", "item": "i"} | mapping})


@pytest.mark.parametrize("written", [list, json.dumps, repr])
def test_path_picks_from_a_list_of_keys_and_values(written):
    pairs = [{"key": key, "value": {"text": key.upper()}} for key in ("title", "page")]
    found = concepts({"params": written(pairs)}, item="params[?key=='page'].value.text")
    assert found == ["item:PAGE"]


@pytest.mark.parametrize("name", ["tags[0]", "Price [EUR]", "Page (URL)", "$current_url", "a-b c"])
def test_key_that_looks_like_an_expression_is_still_a_key(name):
    assert concepts({name: "x", "tags": ["y"]}, item=name) == ["item:x"]
    assert concepts({"in": {name: "x"}}, item=f"in.{name}") == ["item:x"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        *((text, ["a b", "c"]) for text in ('["a b", "c"]', "['a b', 'c']", "['a b'\n 'c']")),
        *((text, ["a b", "c"]) for text in ("[a b, c]", '{"a b",c,NULL}', "['a b', None, 'c']")),
        *((text, ["1", "2"]) for text in ("[1, 2]", "[1 2]", "[1.0, 2.0]", "{1,2}")),
        *((text, ["a b", "c"]) for text in ("('a b', 'c')", "{'c', 'a b'}", 'c("a b", "c")')),
        *((text, ["a", "1"]) for text in ("[np.str_('a'), np.int64(1)]", "['a', nan, 1]")),
        *((text, [text]) for text in ("(500) days", "('til) then", "c(1)")),
        ("{2,1}", ["2", "1"]),
        ("[]", []),
        ('{"a,b"}', ["a,b"]),
        *((text, [text]) for text in ("[a] b [c]", "{3f2504e0-4f89-11d3-9a0c-0305e82c3301}")),
    ],
)
def test_text_that_spells_a_list_is_a_list(text, names):
    assert concepts({"x": text}, concepts={"tag": "x"}) == [f"tag:{name}" for name in names]
    assert concepts({"x": text}, item="x") == [f"item:{name}" for name in names]


def test_text_in_brackets_is_no_list_as_a_title_and_an_object_is_none_as_an_item():
    record = {"i": '{"id":1}', "params": [{"key": "title", "text": "[Live, now]"}]}
    found = concepts(record, item="i", title="params[?key=='title'].text")
    assert found == ['item:{"id":1}', 'Title:{"id":1}\n[Live, now]']


def test_items_are_split_at_their_own_separator_alone():
    assert concepts({"i": "N1  N2"}, item="i", item_separator=" ") == ["item:N1", "item:N2"]
    assert concepts({"i": "N1 N2"}, item="i", separator=" ") == ["item:N1 N2"]


def test_time_of_day_in_microseconds_is_not_taken_for_1971():
    record = {"u": "ann", "t": 34_200_000_000, "i": "a"}
    assert reason(record, options=mapped(item="i")).startswith("time: should be")


def test_time_may_be_as_a_web_server_logs_it():
    [event] = events({"t": "[31/Jan/2025:13:00:00 +0100]", "i": "a"}, item="i")
    assert event["time"] == NOON_SECONDS


def test_condition_does_not_guess_what_a_comma_marks():
    record = {"u": "ann", "t": NOON, "i": "a", "seconds": "1,500"}
    assert "thousands" in reason(record, options=mapped(item="i", skip="seconds < `10`"))


def test_dotnet_ticks_are_not_taken_for_nanoseconds():
    record = {"u": "ann", "t": 638_721_846_000_000_000, "i": "a"}
    assert "ticks" in reason(record, options=mapped(item="i"))


def test_each_item_of_a_record_counts_once_and_so_do_its_concepts():
    links = ["https://a.example/", "https://b.example/", "https://a.example/?utm_source=x"]
    record = {"id": "x" * 256, "links": links, "titles": ["A", "B", "C"], "tag": "t"}
    found = events(record, id="id", item="links", title="titles", concepts={"tag": "tag"})
    assert [event["concepts"] for event in found] == [
        ["tag:t", f"item:{links[0]}", f"Title:{links[0]}\nA"],
        [f"item:{links[1]}", f"Title:{links[1]}\nB"],
    ]
    assert len({event["id"] for event in found} - {0}) == 2


@pytest.mark.parametrize("items", [["a", "x" * 3000], ["a", {"b": 1}], [*range(1001)]])
def test_record_with_one_bad_item_counts_none(items):
    assert "item" in reason({"u": "ann", "t": NOON, "i": items}, options=mapped(item="i"))


def test_long_user_or_handle_is_not_copied_for_each_item():
    mapping, long = FieldMapping(user="u", item="i", handle="h"), "x" * 100_000
    for record in {"u": long}, {"u": "ann", "h": long}:
        assert str(mapping.apply(record | {"i": [1, 2, 3]}, NOON_SECONDS)).count(long) == 1


def test_whole_floats_are_the_same_ids_as_integers():
    mapping = {"id": "n", "item": "n", "concepts": {"section": "n"}}
    assert events({"u": 1.0, "n": 7.0}, **mapping) == events({"u": 1, "n": 7}, **mapping)
    for inexact in 1.5, 1.87e18:
        assert reason({"u": inexact, "t": NOON, "n": 7}, options=mapped(**mapping))


def test_tombstone_of_a_mapped_topic_is_skipped():
    assert is_skipped(None, options=READER)
