"""Kafka: the topics, and reading and writing them."""
