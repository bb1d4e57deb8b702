"""One page view in each of a registry's formats, written by confluent-kafka's serializers."""

import json
from datetime import datetime
from functools import cache

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pool, text_format, timestamp_pb2, wrappers_pb2  # noqa: F401
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from tests.events.registry.stand_in import VALUE

MAPPING = {
    "user": ["user", "visitor"],
    "time": "at",
    "item": "page.url",
    "concepts": {"tag": "page.tags"},
    "event_type": "kind",
    "weights": {"VIEW": 1, "SHARE": 3},
}
AVRO_PAGE = {
    "type": "record",
    "name": "news.Page",
    "fields": [
        {"name": "url", "type": "string"},
        {"name": "tags", "type": {"type": "array", "items": "string"}},
    ],
}
AVRO_FIELDS = {
    "user": ["null", "string"],
    "visitor": "long",
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "page": ["null", "news.Page"],
    "kind": {"type": "enum", "name": "Kind", "symbols": ["VIEW", "SHARE", "SCROLL"]},
}
_PROTOBUF = [
    """name: "news/page.proto" package: "news" syntax: "proto3"
    message_type { name: "Page"
      field { name: "url" number: 1 type: TYPE_STRING }
      field { name: "tags" number: 2 type: TYPE_STRING label: LABEL_REPEATED } }""",
    """name: "news/view.proto" package: "news" syntax: "proto3"
    dependency: ["news/page.proto", "google/protobuf/timestamp.proto",
                 "google/protobuf/wrappers.proto"]
    enum_type { name: "Kind" value [{name: "VIEW" number: 0}, {name: "SHARE" number: 1},
                                    {name: "SCROLL" number: 2}] }
    message_type { name: "Click"
      field { name: "user_id" number: 1 type: TYPE_INT64 }
      field { name: "labels" number: 2 type_name: "LabelsEntry" label: LABEL_REPEATED }
      field { name: "robot" number: 3 type: TYPE_BOOL }
      nested_type { name: "LabelsEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING }
        field { name: "value" number: 2 type: TYPE_STRING } } }
    message_type { name: "Web" nested_type { name: "View"
      field { name: "user" number: 1 type_name: ".google.protobuf.StringValue" }
      field { name: "visitor" number: 2 type: TYPE_INT64 }
      field { name: "at" number: 3 type_name: ".google.protobuf.Timestamp" }
      field { name: "page" number: 4 type_name: ".news.Page" }
      field { name: "kind" number: 5 type_name: ".news.Kind" } } }""",
]


def avro(client, fields=AVRO_FIELDS):
    client.register_schema("page", Schema(json.dumps(AVRO_PAGE), "AVRO"))
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    text = json.dumps({"type": "record", "name": "news.View", "fields": listed})
    schema = Schema(text, "AVRO", [SchemaReference("news.Page", "page", 1)])
    serialize = AvroSerializer(client, schema)
    return lambda view: serialize(view, VALUE)


def json_schema(client):
    serialize = JSONSerializer(json.dumps({"title": "View", "type": "object"}), client)
    return lambda view: serialize(view | {"at": view["at"].isoformat()}, VALUE)


def protobuf(client, name="news.Web.View"):
    kind = message_class(name)
    serialize = ProtobufSerializer(kind, client)

    def write(view):
        wrapped = {"user": view["user"] and {"value": view["user"]}} if "user" in view else {}
        return serialize(kind(**view | wrapped), VALUE)

    return write


def message_class(name):
    return GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool():
    pool = descriptor_pool.Default()
    for text in _PROTOBUF:
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    return pool


FORMATS = {"Avro": avro, "Protobuf": protobuf, "JSON Schema": json_schema}


def view_of(event):
    """One of our events, with tags for its concepts, as a view."""
    tags = [concept.removeprefix("tag:") for concept in event["concepts"]]
    return {
        "user": event["user"],
        "visitor": 7,
        "at": datetime.fromisoformat(event["time"]),
        "page": {"url": event.get("item", ""), "tags": tags},
        "kind": "VIEW",
    }
