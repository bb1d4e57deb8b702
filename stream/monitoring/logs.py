"""Logging: one JSON object a line for machines, plain lines for people, and no floods."""

import json
import logging
import sys
from datetime import UTC, datetime

from stream.settings import Settings

_QUIET_FOR = 10.0


class RateLimit(logging.Filter):
    """Lets each kind of warning or error through once in ten seconds, and counts the others."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        # Errors are rare, and each different one matters.
        text = record.getMessage() if record.levelno >= logging.ERROR else ""
        kind = record.pathname, record.lineno, text
        passed_at, held = self._seen.get(kind, (0.0, 0))
        passes = record.created - passed_at >= _QUIET_FOR
        self._seen[kind] = (record.created, 0) if passes else (passed_at, held + 1)
        record.suppressed = held
        return passes


class _Lines(logging.Formatter):
    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self._role, self._as_json = role, as_json

    def format(self, record: logging.LogRecord) -> str:
        moment, message = datetime.fromtimestamp(record.created, UTC), record.getMessage()
        suppressed = getattr(record, "suppressed", 0)
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if not self._as_json:
            more = f" (and {suppressed} more like it)" if suppressed else ""
            line = f"{moment:%H:%M:%S} {record.levelname:<7} {self._role:<7} {message}{more}"
            return f"{line}\n{trace}".rstrip()
        entry = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "message": message,
        }
        optional = {"suppressed": suppressed, "exception": trace}
        extras = {name: value for name, value in optional.items() if value}
        return json.dumps(entry | getattr(record, "fields", {}) | extras)


def configure_logs(settings: Settings, role: str, level: int = logging.INFO) -> None:
    as_json = settings.log_format == "json" or (
        settings.log_format == "auto" and not sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(role, as_json))
    handler.addFilter(RateLimit())
    # Ours alone: kafka-python logs every retry as an error, and its options with their secrets.
    logger = logging.getLogger("stream")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level)
