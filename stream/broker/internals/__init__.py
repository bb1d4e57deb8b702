"""All that reaches below kafka-python's public API, and is why its version is pinned."""
