"""Times given as flags, read by the rules for the times of events."""

import json

from stream.errors import StreamError
from stream.events.decode import decode


def parse_time(flag: str, written: str) -> float:
    # Nine digits or more are a Unix time; fewer could be a date, which the decoder refuses.
    value = int(written) if written.isdecimal() and len(written) > 8 else written
    batch = decode([json.dumps({"control": "hide", "user": "-", "time": value}).encode()], 0)
    if batch.rejections:
        raise StreamError(f"{flag}{batch.rejections[0].reason.removeprefix('time')}.")
    return batch.controls[0].time
