import pytest

from stream.errors import StreamError
from stream.settings import load_settings


@pytest.fixture
def file(tmp_path):
    def write(text):
        (path := tmp_path / "settings.toml").write_bytes(text.encode())
        return path

    return write


def test_defaults_are_the_documented_ones():
    settings = load_settings({})
    assert (settings.kafka, settings.redis_address) == ("localhost:9092", "localhost:6379")
    assert (settings.interval, settings.intervals, settings.level) == (86_400, 64, 3)
    assert (settings.similarity, settings.top, settings.min_active) == ("multiscale", 20, 2)
    assert (settings.grace, settings.idle, settings.every, settings.preview) == (60, 30, 900, True)
    assert (settings.events, settings.lists) == ("signals.events", "signals.similar-users")


def test_flags_beat_variables_which_beat_the_file(file, monkeypatch):
    monkeypatch.setenv("STREAM_TOP", "7")
    monkeypatch.setenv("STREAM_LEVEL", "2")
    settings = load_settings({"top": "5"}, file("top = 9\nlevel = 1\nmin-active = 4"))
    assert (settings.top, settings.level, settings.min_active) == (5, 2, 4)


def test_tables_merge_across_sources(file, monkeypatch):
    monkeypatch.setenv("STREAM_KAFKA_OPTIONS", '{"sasl_plain_password": "secret"}')
    settings = load_settings({}, file('[kafka_options]\nsasl_plain_username = "me"'))
    assert settings.kafka_options == {"sasl_plain_username": "me", "sasl_plain_password": "secret"}
    assert "secret" not in repr(settings)


def test_file_saved_on_windows_is_read(file):
    assert load_settings({}, file('\ufeffinterval = "6h"\r\ntop = 3\r\n')).interval == 21_600


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("intervall = 3", "settings.toml, intervall: no such setting. Did you mean interval"),
        ("interval = 1d", "not valid TOML.*line 1"),
        ("interval = 60", "interval: should be a number with a unit"),
        ('interval = "500ms"', "whole number of seconds"),
        ("intervals = 1025", "intervals: should be less than or equal to 1024"),
        ('kafka = "kafka://broker:9092"', "kafka: should be HOST:PORT"),
        ('name = "a{b}"', "name: should be 1 to 200 letters"),
        ('lists_topic = "signals.events"', "named for two purposes"),
    ],
)
def test_wrong_setting_is_named_with_its_source(file, text, said):
    with pytest.raises(StreamError, match=said):
        load_settings({}, file(text))


def test_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("STREAM_MINACTIVE", "3")
    with pytest.raises(StreamError, match=r"STREAM_MINACTIVE: no such setting.*min_active"):
        load_settings({})


@pytest.mark.parametrize(
    "url", ["redis://me:se/cret@host", "redis://:123/cret@host", "secret@host"]
)
def test_broken_redis_url_is_refused_without_showing_it(url):
    with pytest.raises(StreamError, match="--redis: should be a URL") as refused:
        load_settings({"redis": url})
    assert "cret" not in str(refused.value)
