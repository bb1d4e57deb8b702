"""Refresh: from the counts in Redis to lists on the output topics, as intervals close."""

from stream.roles.refresh.leader import refresh

__all__ = ["refresh"]
