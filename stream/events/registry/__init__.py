"""Records in the framing of a Schema Registry: Avro, Protobuf and JSON Schema."""
