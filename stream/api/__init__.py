"""The Python API: what `replay` and `evaluate` do, for notebooks. `import stream` exports it."""

from stream.api.events import Events, load
from stream.api.results import Profile
from stream.errors import StreamError
from stream.evaluation.report import Report

__all__ = ["Events", "Profile", "Report", "StreamError", "load"]
