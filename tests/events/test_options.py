import pytest

from stream.events.decode import decode
from stream.settings import Settings

FORGET = b'{"control": "forget", "user": "ann", "time": "2025-01-02T00:00:00Z"}'


@pytest.mark.parametrize(("on_topic", "controls"), [(False, 1), (True, 0)])
def test_control_passes_a_mapping_in_a_file_but_not_on_a_foreign_topic(on_topic, controls):
    options = Settings(input={"user": "user", "time": "time", "item": "url"}).read_options
    options = options.on_topic(own=False) if on_topic else options
    assert len(decode([FORGET], 2e9, options).controls) == controls


def test_spreadsheet_serial_date_in_a_file_is_refused_and_not_read_as_1970():
    record = b'{"user": "ann", "time": 45688, "concepts": ["a"]}'
    (rejection,) = decode([record], 2e9, Settings().read_options).rejections
    assert "serial date" in rejection.reason
