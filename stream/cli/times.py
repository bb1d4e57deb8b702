"""Times given as flags, read by the rules for the times in files."""

from stream.errors import StreamError
from stream.events.times import UndecidedDateError, unix_time


def parse_time(flag: str, written: str) -> float:
    try:
        time = unix_time(written, "any")
    except UndecidedDateError:
        raise StreamError(f"{flag}: write the year first, as in 2025-01-31T09:30:00Z.") from None
    except ValueError as error:
        raise StreamError(f"{flag}: {error}.") from None
    if time < 0:
        raise StreamError(f"{flag}: before 1970.")
    return time
