"""The output topics' messages: their schemas, their JSON, and which have changed."""
