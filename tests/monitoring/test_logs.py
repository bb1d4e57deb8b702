import logging

from stream.monitoring.logs import RateLimit


def record(seconds, line=1, level=logging.WARNING):
    return logging.makeLogRecord({"created": 1000 + seconds, "lineno": line, "levelno": level})


def test_repeated_warning_passes_once_in_ten_seconds_with_a_count():
    limit = RateLimit()
    assert [limit.filter(record(n / 10)) for n in range(100)] == [True] + [False] * 99
    assert limit.filter(record(1, line=2))
    assert limit.filter(record(1, level=logging.INFO))
    assert limit.filter(later := record(10))
    assert later.suppressed == 99
