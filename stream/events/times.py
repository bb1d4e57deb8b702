"""Times as records spell them, to Unix seconds. A time with no zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import cache, lru_cache
from typing import Literal

# How to read times: only as the events topic takes them, or also as people and other programs
# write them, with the order of day and month given or not.
Spelling = Literal["strict", "any", "day-first", "month-first"]

# Before March 1973, a Unix time has as few digits as a date written without dashes.
EARLIEST_UNIX_TIME = 1e8
# Before August 1976, one in milliseconds can look like 202501310930.
EARLIEST_PLAIN_TIME = 2.1e8
LAST_IN_SECONDS = 2e10
LAST_IN_MILLISECONDS = 2e13
TICKS = 6.3e17, 6.5e17  # .NET's for 1997 to 2060, which as nanoseconds are early in 1990

_EXPECTED = "should be RFC 3339 (2025-01-31T09:30:00Z) or a Unix time in seconds or ms"
_TOO_SMALL = (
    "is too small for a Unix time, and may be a count of days, as Debezium writes a date. "
    "Use a field with the time, or write it as 2025-01-31T09:30:00Z"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?", re.ASCII)
_DIGITS = re.compile(r"\d+(?:\.\d*)?", re.ASCII)
_COMPACT = re.compile(r"((?:199|20\d)\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?")
_DAY_AND_MONTH = re.compile(
    r"(?:[A-Z]+,? )?(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)[.,]?(.*)", re.ASCII
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]) ?(\d\d?)\2 ?(\d\d?)(?!\d)[.,]?(.*)", re.ASCII)
# Java's and Go's floats. A spreadsheet's 1.73832E+09 has lost digits.
_EXPONENT = re.compile(r"\d\.(?:\d+E|\d{6,}E\+0?)(?:[89]|1[0-8])", re.ASCII)
# After an offset, which says it all, Java adds [Europe/Paris], and Go CET and m=+0.5.
_AFTER_OFFSET = r"(?:(?:\[[^]]+\])+| (?:[A-Z]{3,5}|[+-]\d{2,4})(?: M=[+-][\d.]+)?| [A-Z]+/\S+)"
_OFFSET = r"(?:Z|UTC|[+-]\d\d(?::?\d\d){0,2})"
_OFFSET_AND_NAME = re.compile(rf"(.*:\d\d(?:[.,]\d+)?) ?({_OFFSET}){_AFTER_OFFSET}?", re.ASCII)
_REGION = re.compile(r"(.*?) ?\[?\b([A-Z]+(?:/[A-Z][\w+-]*){1,2})\]?", re.ASCII)
# Java's Date gives a zone by such a name alone. CST, IST and AST each name several.
_HOURS_EAST = {
    name: hours
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT",
        -3: "BRT", 0: "WET", 1: "CET WEST BST WAT", 2: "CEST EET SAST", 3: "EEST MSK EAT",
        8: "HKT SGT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT",
        12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
_CLOCK = re.compile(r"(?:[ T](\d\d?):(\d\d)(?::(\d\d))? ?(?:([AP])M)?)?", re.ASCII)


class UndecidedDateError(ValueError):
    """A date such as 03/04/2025, while the order of day and month is not known."""

    def __init__(self, written: str) -> None:
        super().__init__("the order of day and month is unknown. Pass --day-first or --month-first")
        self.written = written


class _UnknownZoneError(Exception):
    """Not a ValueError, which dateutil would put its own in place of."""


def unix_time(written: object, spelling: Spelling = "strict") -> float:
    """Raises ValueError, whose text completes "time: "."""
    if isinstance(written, str) and len(written) <= 100:
        return _from_text(" ".join(written.upper().split()), spelling)
    if isinstance(written, int | float) and not isinstance(written, bool) and abs(written) < 1e19:
        if _COMPACT.fullmatch(str(written)):
            return _from_text(str(written), spelling)
        return _from_number(written, spelling)
    raise ValueError(_EXPECTED)


def order_of(dates: Iterable[str]) -> Spelling | None:
    """The order of day and month that undecided dates prove, by a number too large for a month."""
    found = [match for date in dates if (match := _DAY_AND_MONTH.match(date))]
    day_first, month_first = (any(int(match[part]) > 12 for match in found) for part in (1, 3))
    # In 25/01/15 and 25/01/16, the number that stays the same may well be the year.
    short = [match for match in found if len(match[4]) == 2]
    year_first = day_first and len({m[1] for m in short}) < len({m[4] for m in short})
    if day_first == month_first or year_first:
        return None
    return "day-first" if day_first else "month-first"


def _from_number(number: float, spelling: Spelling) -> float:
    if spelling != "strict" and 30_000 < number < 60_000:  # 1982 to 2064, in days
        raise ValueError("could be a spreadsheet's serial date. Write it as 2025-01-31T09:30:00Z")
    if spelling != "strict" and 0 <= number < EARLIEST_UNIX_TIME:
        raise ValueError(_TOO_SMALL)
    if spelling != "strict" and LAST_IN_SECONDS < number < EARLIEST_UNIX_TIME * 1e3:
        raise ValueError(_EXPECTED)  # Perhaps a time of day, in microseconds.
    if number <= LAST_IN_SECONDS:
        return float(number)
    if number <= LAST_IN_MILLISECONDS:
        return number / 1e3
    if spelling == "strict" or number < EARLIEST_UNIX_TIME * 1e6:
        raise ValueError(_EXPECTED)
    if TICKS[0] < number < TICKS[1]:
        raise ValueError("could be .NET's ticks. Write it as 2025-01-31T09:30:00Z")
    return number / (1e6 if number < 1e17 else 1e9)


def _from_text(text: str, spelling: Spelling) -> float:
    if _DIGITS.fullmatch(text):
        compact = _COMPACT.fullmatch(text)
        if compact and spelling != "strict":
            return _spelled("{}-{}-{} {}:{}:{}".format(*compact.groups("00")), spelling)
        if compact or float(text) < EARLIEST_UNIX_TIME:
            raise ValueError("could be a date or a Unix time. Write it as 2025-01-31T09:30:00Z")
        return _from_number(float(text), spelling)
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(text))
    if spelling == "strict":
        raise ValueError(_EXPECTED)
    if _EXPONENT.fullmatch(text):
        return _from_text(f"{float(text):f}", spelling)
    if (match := _OFFSET_AND_NAME.fullmatch(text)) and _ISO.fullmatch(match[1]):
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(match[1] + match[2].replace("UTC", "Z")))
    return _spelled(text, spelling)


@lru_cache(maxsize=4096)
def _spelled(text: str, spelling: Spelling) -> float:
    if (match := _REGION.fullmatch(text)) and (zone := _region(match[2])):
        seconds = _spelled(match[1], spelling)
        if re.search(rf":\d\d(?:\.\d+)? ?{_OFFSET}$", match[1]):
            return seconds
        return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=zone).timestamp()
    if match := _DAY_AND_MONTH.fullmatch(text):
        if spelling == "any" and int(match[1]) != int(match[3]):
            raise UndecidedDateError(text)
        day, month = match.group(1, 3) if spelling == "day-first" else match.group(3, 1)
        year, clock = match.group(4, 5)
        if len(year) == 2:
            year = ("19" if year >= "70" else "20") + year
    elif match := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = match.group(1, 3, 4, 5)
    try:
        return _seconds(_dated(int(year), int(month), int(day), clock) if match else _worded(text))
    except _UnknownZoneError:
        raise ValueError(
            "has a zone's name that is unknown or means several, as CST does. "
            "Write it with an offset, or as 2025-01-31T09:30:00Z"
        ) from None
    except ValueError, ArithmeticError:
        order = f" with the {spelling.replace('-', ' ')}" if match and spelling != "any" else ""
        raise ValueError(
            f"is no date and time that can be read{order}. Write it as 2025-01-31T09:30:00Z"
        ) from None


def _dated(year: int, month: int, day: int, clock: str) -> datetime:
    """Spreadsheets' usual clocks are read here, at a tenth of dateutil's cost."""
    if not (match := _CLOCK.fullmatch(clock)):
        return _worded(f"{datetime(year, month, day, tzinfo=UTC):%Y-%m-%d}{clock}")
    hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
    if match[4] and hour <= 12:
        hour = hour % 12 + (12 if match[4] == "P" else 0)
    return datetime(year, month, day, hour, minute, second, tzinfo=UTC)


def _worded(text: str) -> datetime:
    from dateutil.parser import parse

    if not re.search(r"[A-Z]{3}|^\d{4}-?\d\d-?\d\d", text):
        raise ValueError  # dateutil would guess which number is the month
    # dateutil reads GMT+1 as POSIX does, an hour west. People and JavaScript mean east.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)| \(.*\)$", "", text)
    text = re.sub(rf"(?<= [+-]\d{{4}}){_AFTER_OFFSET}$", "", text)
    text = re.sub(r"^\[?(\d\d/[A-Z]{3}/\d{4}):([^]]+)\]?$", r"\1 \2", text)  # a web server's log
    # Whatever dateutil takes from a default was not in the text.
    first, second = (
        parse(text, default=datetime(year, part, part, tzinfo=UTC), tzinfos=_zone)
        for year, part in ((2000, 1), (2004, 3))
    )
    if first != second:
        raise ValueError
    return first


def _zone(name: str | None, offset: int | None) -> int:
    if not name or offset is not None:
        return offset or 0
    if name not in _HOURS_EAST:
        raise _UnknownZoneError
    return int(_HOURS_EAST[name] * 3600)


def _region(name: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    return ZoneInfo(key) if (key := _regions().get(name)) else None


@cache
def _regions() -> dict[str, str]:
    from zoneinfo import available_timezones

    return {key.upper(): key for key in available_timezones()}


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
