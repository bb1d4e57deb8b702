import json
import random
import ssl
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
import trustme

from stream.errors import StreamError
from stream.events.decode import decode_rest
from stream.events.registry.client import RegistryAwayError, registry_at
from stream.settings import Settings, load_settings
from tests.events.decoded import (
    ARRIVED,
    NOON,
    NOON_SECONDS,
    batch_of,
    contents,
    is_skipped,
    only_event,
    reason,
)
from tests.events.registry.stand_in import StandIn
from tests.events.registry.views import AVRO_FIELDS, FORMATS, MAPPING, avro, protobuf, view_of

EVENT = {"user": "ann", "time": NOON, "concepts": ["tag:é"], "item": "https://example.org/a"}
VIEW = view_of(EVENT)
MOMENT = datetime(2025, 1, 31, 12, 0, 0, 250_000, UTC)
JSON_RECORD = b"\0\0\0\0\1" + json.dumps(EVENT).encode()


@pytest.fixture
def registry():
    # A later test may be given the same port.
    registry_at.cache_clear()
    with closing(StandIn()) as running:
        yield running


def reading(url, mapping=MAPPING, **settings):
    options = Settings(schema_registry=url, input=mapping, **settings).read_options
    return {"options": options.on_topic(own=False)}


@pytest.mark.parametrize("serializer", FORMATS.values())
def test_framed_record_is_the_event_that_it_describes(registry, serializer):
    write, options = serializer(registry.client()), reading(registry.url)
    assert only_event(write(VIEW), **options) == only_event(EVENT)
    anonymous = VIEW | {"user": None, "kind": "SHARE", "at": MOMENT}
    expected = EVENT | {"user": "7", "weight": 3, "time": NOON_SECONDS + 0.25}
    assert only_event(write(anonymous), **options) == only_event(expected)
    assert is_skipped(write(VIEW | {"kind": "SCROLL"}), **options)
    assert is_skipped(write(VIEW | {"page": None}), **options)


def test_versions_and_formats_share_a_topic_and_each_schema_is_fetched_once(registry):
    client = registry.client()
    renamed = {"extra": "double", **AVRO_FIELDS, "reader": "string"}
    del renamed["user"]
    records = [each(client)(VIEW) for each in FORMATS.values()]
    records += [avro(client, renamed)(VIEW | {"extra": 0.5, "reader": "ann"})]
    records += [json.dumps(VIEW | {"at": NOON}).encode()]
    options = reading(registry.url, MAPPING | {"user": ["reader", "user"]})
    first = batch_of(*records, **options).events
    assert [event | {"row": 0} for event in first.to_pylist()] == [only_event(EVENT)] * 5
    registry.fault = 500, {}
    assert batch_of(*records, **options).events == first


@pytest.mark.parametrize(
    ("logical", "base", "value", "seconds"),
    [
        ("timestamp-micros", "long", MOMENT, 0.25),
        ("timestamp-nanos", "long", NOON_SECONDS * 10**9, 0),
        ("local-timestamp-millis", "long", MOMENT.replace(tzinfo=None), 0.25),
        ("date", "int", date(2025, 1, 31), -12 * 3600),
    ],
)
def test_avro_logical_time_is_read_inside_a_union(registry, logical, base, value, seconds):
    fields = AVRO_FIELDS | {"at": ["null", {"type": base, "logicalType": logical}]}
    record = avro(registry.client(), fields)(VIEW | {"at": value})
    assert only_event(record, **reading(registry.url))["time"] == NOON_SECONDS + seconds


@pytest.mark.parametrize(
    ("kind", "value", "user"),
    [
        ({"type": "string", "logicalType": "uuid"}, UUID(int=1), str(UUID(int=1))),
        ({"type": "bytes", "logicalType": "decimal", "precision": 20}, Decimal(2**60), str(2**60)),
        ("bytes", b"\x01\xff", "01ff"),
    ],
)
def test_avro_value_that_json_lacks_is_a_name(registry, kind, value, user):
    record = avro(registry.client(), AVRO_FIELDS | {"user": kind})(VIEW | {"user": value})
    assert only_event(record, **reading(registry.url))["user"] == user


def test_avro_topic_may_hold_a_union_of_referenced_kinds(registry):
    record = avro(registry.client())(VIEW)
    kinds = [{"name": "news.View", "subject": "views-value", "version": 1}]
    union = registry.register("all", {"schema": '["null", "news.View"]', "references": kinds})
    second_kind = b"\0" + union["id"].to_bytes(4) + b"\2" + record[5:]
    assert only_event(second_kind, **reading(registry.url)) == only_event(EVENT)


def test_avro_date_out_of_range_costs_only_its_own_field(registry):
    fields = AVRO_FIELDS | {"until": {"type": "int", "logicalType": "date"}}
    record = avro(registry.client(), fields)(VIEW | {"until": 2**31 - 1})
    assert only_event(record, **reading(registry.url)) == only_event(EVENT)


@pytest.mark.parametrize("like_karapace", [False, True])
def test_protobuf_schema_given_as_source_text_is_compiled(registry, like_karapace):
    record = protobuf(registry.client())(VIEW)
    page, view = registry.schemas
    page["schema"] = (
        "package news; message Page { optional string url = 1; repeated string tags = 2; }"
    )
    view["schema"] = """syntax = "proto3"; package news;
        import "news/page.proto"; import "confluent/meta.proto";
        import "confluent/type/decimal.proto"; import "google/type/date.proto";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        enum Kind { VIEW = 0; }
        message Price { confluent.type.Decimal amount = 1; google.type.Date day = 2; }
        message Web { message View {
          google.protobuf.StringValue user = 1;
          int32 visitor = 2 [(confluent.field_meta) = {params: [{key: "a", value: "int8"}]}];
          google.protobuf.Timestamp at = 3; Page page = 4; Kind kind = 5; } }"""
    registry.like_karapace = like_karapace
    assert only_event(record, **reading(registry.url)) == only_event(EVENT)


def test_schema_that_cannot_be_used_refuses_its_records(registry):
    registry.register("views", {"schema": '{"type": "nothing"}'})
    assert reason(JSON_RECORD, **reading(registry.url)).startswith("schema 1 cannot be used")


def test_protobuf_number_that_was_not_set_is_nobody(registry):
    write = protobuf(registry.client(), "news.Click")
    mapping = {"user": "user_id", "time": "labels.at", "item": "labels.page", "skip": "robot"}
    options, click = reading(registry.url, mapping), {"labels": {"at": NOON, "page": "a"}}
    assert only_event(write(click | {"user_id": 2**60}), **options)["user"] == str(2**60)
    assert reason(write(click), **options).startswith("user_id: missing")
    assert is_skipped(write(click | {"robot": True}), **options)


@pytest.mark.parametrize("serializer", FORMATS.values())
def test_damaged_records_have_one_outcome_by_column_and_one_by_one(registry, serializer):
    sound, rng = serializer(registry.client())(VIEW), random.Random(1)
    cuts = [rng.randrange(5, len(sound)) for _ in range(500)]
    records = [sound[:at] + rng.randbytes(2) + sound[at + rng.choice([2, 999]) :] for at in cuts]
    options = reading(registry.url)["options"]
    batch = batch_of(*records, options=options)
    assert len(batch.rejections) > 100
    assert contents(batch) == contents(decode_rest(records, [], ARRIVED, options))


def test_avro_record_of_another_schema_is_refused(registry):
    record = avro(registry.client())(VIEW)
    assert "not an Avro record of schema 2" in reason(record + b"more", **reading(registry.url))


def test_framing_is_named_where_there_is_no_registry():
    assert "--schema-registry" in reason(JSON_RECORD)
    assert "--schema-registry" in reason(JSON_RECORD, options=Settings(input=MAPPING).read_options)
    assert "AWS Glue" in reason(b"\x03\x00" + bytes(20))


def test_unknown_schema_refuses_its_records_after_one_question(registry):
    batch = batch_of(*[JSON_RECORD] * 50, **reading(registry.url))
    assert [why.endswith("has no schema 1") for _, why in batch.rejections] == [True] * 50
    assert registry.asked == ["/schemas/ids/1"]


@pytest.mark.parametrize(
    "fault",
    [(500, {}), (429, b""), (403, {}), (404, b"<html>"), (200, b"<html>"), (200, {}), None],
)
def test_registry_that_is_away_refuses_no_record(registry, fault):
    record = avro(registry.client())(VIEW)
    registry.fault = fault
    if not fault:
        registry.close()
    with pytest.raises(RegistryAwayError, match=registry.url):
        batch_of(record, **reading(registry.url))


def test_missing_codec_names_the_extra(registry, monkeypatch):
    record = avro(registry.client())(VIEW)
    monkeypatch.delitem(sys.modules, "stream.events.registry.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(StreamError, match=r"pip install '\.\[registry\]'"):
        batch_of(record, **reading(registry.url))


def test_password_is_sent_and_never_shown(registry):
    registry.register("views", {"schemaType": "JSON", "schema": "{}"})
    registry.login = "ann:s3/cret"
    in_url = registry.url.replace("://", "://ann:s3%2Fcret@")
    assert only_event(JSON_RECORD, **reading(in_url, None)) == only_event(EVENT)
    apart = reading(registry.url, None, schema_registry_auth=registry.login)
    assert only_event(JSON_RECORD, **apart) == only_event(EVENT)

    wrong = in_url.replace("s3", "s4")
    with pytest.raises(RegistryAwayError, match="401") as refusal:
        batch_of(JSON_RECORD, **reading(wrong))
    with pytest.raises(StreamError, match="percent-encoded") as mistake:
        load_settings({"schema_registry": in_url.replace("%2F", "/")})
    settings = Settings(schema_registry=in_url, schema_registry_auth=registry.login)
    assert "s3" not in f"{mistake.value} {settings!r} {settings.read_options!r}"
    assert "s4" not in str(refusal.value)


def test_tls_checks_the_registry_and_shows_our_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("us").private_key_and_cert_chain_pem.write_to_path(us := tmp_path / "us")
    with closing(StandIn(tls=context)) as registry:
        registry.register("views", {"schemaType": "JSON", "schema": "{}"})
        with pytest.raises(RegistryAwayError, match="--schema-registry-ca"):
            batch_of(JSON_RECORD, **reading(registry.url))
        with pytest.raises(RegistryAwayError):
            batch_of(JSON_RECORD, **reading(registry.url, schema_registry_ca=ca))
        both = reading(registry.url, None, schema_registry_ca=ca, schema_registry_certificate=us)
        assert only_event(JSON_RECORD, **both) == only_event(EVENT)
        with pytest.raises(StreamError, match=r"none\.pem cannot be used"):
            reading(registry.url, schema_registry_ca=tmp_path / "none.pem")
