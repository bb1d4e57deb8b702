"""The quality of lists and recommendations, judged on what users do after a split in time."""

from stream.errors import StreamError

TEST_DAYS = 28


def period_in_days(days: float | None, hours: float | None) -> float | None:
    """The test period, from either of the two options."""
    if days is not None and hours is not None:
        raise StreamError("Give --test-days or --test-hours, not both.")
    return days if hours is None else hours / 24
