import pytest

from stream.events.times import UndecidedDateError, order_of, unix_time
from tests.events.decoded import NOON_SECONDS


@pytest.mark.parametrize(
    "written",
    [
        "2025/1/31 12:00",
        "2025-01-31 12:00:00 UTC",
        "2025-01-31 13:00:00 +0100",
        "31 January 2025, 12:00",
        "Jan 31, 2025 12:00 PM",
        "Fri, 31 Jan 2025 12:00:00 GMT",
        "Fri Jan 31 2025 13:00:00 GMT+0100 (Central European Standard Time)",
        "31.01.25 12:00",
        "31/1/2025 12:00:00 pm",
        "31-01-2025 14:00:00.000+02:00",
        "20250131120000",
        "20250131T120000Z",
        NOON_SECONDS * 10**6,
        NOON_SECONDS * 10**9,
    ],
)
def test_times_as_people_and_programs_write_them(written):
    assert unix_time(written, "day-first") == NOON_SECONDS


def test_midnight_on_a_twelve_hour_clock():
    assert unix_time("1/31/2025 12:00 AM", "month-first") == NOON_SECONDS - 12 * 3600


@pytest.mark.parametrize(
    "written",
    ["Jan 31", "January 2025", "12:00", "31 Jan 2025 12:00 CST", "01/31/2025", "1.74E+09", "45688"],
)
def test_nothing_is_guessed(written):
    with pytest.raises(ValueError, match="2025-01-31T09:30:00Z"):
        unix_time(written, "day-first")


def test_order_of_day_and_month_is_given_or_proved():
    with pytest.raises(UndecidedDateError):
        unix_time("03/04/2025", "any")
    assert order_of(["03/04/2025", "13/04/2025"]) == "day-first"
    assert order_of(["03/04/2025", "04/13/2025"]) == "month-first"
    assert order_of(["03/04/2025"]) is order_of(["13/04/2025", "04/13/2025"]) is None


@pytest.mark.parametrize(
    "written",
    [
        "2025-01-31 12:00:00 +0000 UTC",
        "2025-01-31 20:00:00 +0800 CST",
        "2025-01-31 09:00:00 -0300 -03",
        "2025-01-31 17:45:00 +0545 +0545",
        "2025-01-31 17:30:00.000000001 +0530 IST m=+0.000012345",
        "2025/01/31 20:00:00 +0800 CST",
        "Fri Jan 31 05:00:00 -0700 2025",
        "Friday, 31-Jan-25 12:00:00 UTC",
        "2025-01-31T13:00+01:00[Europe/Paris]",
        "2025-01-31T12:00:00Z[UTC]",
        "2025-01-31T12:00Z[Etc/GMT+0][u-ca=iso8601]",
        "2025-01-31T09:00:00[America/Argentina/Buenos_Aires]",
        "2025-01-31 07:00:00.000 America/New_York",
        "2025-01-31 13:00:00 +01:00 Europe/Paris",
        "2025-01-31 12:00:00.0",
        "2025-01-31 12:00:00,000",
        "2025-01-31T13:00:00.000+0100",
        "Fri Jan 31 13:00:00 CET 2025",
        "Fri Jan 31 04:00:00 PST 2025",
        "Fri Jan 31 20:00:00 GMT+08:00 2025",
        "Jan 31, 2025, 12:00:00\u202fPM",
        "1.7383248E9",
        "1.7383248E12",
        "1.7383248e+09",
    ],
)
def test_times_as_go_and_java_write_them(written):
    assert unix_time(written, "any") == NOON_SECONDS


@pytest.mark.parametrize("unit", ["", ".0", "000", "000000", "000000000"])
def test_a_unix_time_of_the_last_century_is_read_in_every_unit(unit):
    assert unix_time(f"881250949{unit}", "any") == 881_250_949


@pytest.mark.parametrize("written", ["Fri Jan 31 12:00:00 IST 2025", "2025-01-31 12:00 XYZ"])
def test_a_zone_with_several_meanings_or_none_is_named_as_the_cause(written):
    with pytest.raises(ValueError, match="zone's name"):
        unix_time(written, "any")
