import pytest
from pydantic import SecretStr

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
    password = SecretStr("secret")
    assert settings.kafka_options == {"sasl_plain_username": "me", "sasl_plain_password": password}
    assert "'secret'" not in repr(settings) + repr(settings.model_dump())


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
        ('oauth_token_url = "http://login.example.org"', "oauth_token_url: should be an https"),
        ('oauth_client_id = "me"', "needs oauth_token_url and oauth_client_secret"),
        ('redis = "redis+sentinel://a,b"', "should be a URL such as redis.sentinel"),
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


@pytest.mark.parametrize(
    "field", ["kafka", "redis", "ray", "name", "token", "events_topic", "host", "kafka_options"]
)
def test_empty_address_or_secret_is_refused_with_its_source(file, monkeypatch, field):
    with pytest.raises(StreamError, match=f"settings.toml, {field}: is empty"):
        load_settings({}, file(f'{field} = ""'))
    with pytest.raises(StreamError, match=f"^(--)?{field.replace('_', '.')}: is empty"):
        load_settings({field: ""})
    monkeypatch.setenv(f"STREAM_{field.upper()}", "")
    with pytest.raises(StreamError, match=f"^STREAM_{field.upper()}: is empty"):
        load_settings({})


def test_empty_variable_is_harmless_under_a_flag_or_for_a_number(monkeypatch):
    for name in ("KAFKA", "TOP", "THREADS", "PREVIEW", "GRACE", "SIMILARITY", "KINDS", "FORMAT"):
        monkeypatch.setenv(f"STREAM_{name}", "")
    settings = load_settings({"kafka": "broker:9092"})
    assert (settings.kafka, settings.top, settings.threads) == ("broker:9092", 20, None)


def test_empty_config_variable_does_not_mean_the_defaults(monkeypatch):
    monkeypatch.setenv("STREAM_CONFIG", "")
    with pytest.raises(StreamError, match="STREAM_CONFIG: is empty"):
        load_settings({})


def test_empty_option_names_the_source_of_that_option(file, monkeypatch):
    monkeypatch.setenv("STREAM_KAFKA_OPTIONS", '{"sasl_plain_password": "secret"}')
    with pytest.raises(StreamError, match=r"toml, kafka_options.ssl_cafile: is empty"):
        load_settings({}, file('[kafka_options]\nssl_cafile = ""'))


@pytest.mark.parametrize(
    ("url", "part"),
    [
        ("redis://", "host"),
        ("redis://:6379/0", "host"),
        ("rediss://me:secret@:6380", "host"),
        ("unix://", "host"),
        ("redis://me:@cache", "password"),
        ("rediss://cache?ssl_ca_certs=", "ssl_ca_certs"),
        ("redis+sentinel://a,b/main?sentinel_password=", "sentinel_password"),
    ],
)
def test_redis_url_with_a_part_left_empty_is_refused(url, part):
    with pytest.raises(StreamError, match=f"--redis: the URL's {part} is empty"):
        load_settings({"redis": url})


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("rediss://me:secret@cache:6380/2?ssl_ca_certs=ca.pem", "cache:6380"),
        ("unix://me:secret@/run/redis.sock?db=1", "/run/redis.sock"),
        ("redis+sentinel://:secret@[::1]:1,[::2]/main?sentinel_password=x", "[::1]:1,[::2]/main"),
    ],
)
def test_redis_address_has_no_credentials(url, address):
    assert load_settings({"redis": url}).redis_address == address


@pytest.mark.parametrize("service", ["STREAM", "STREAM_REDIS", "STREAM_METRICS", "STREAM_API_V2"])
def test_variables_of_a_kubernetes_service_are_passed_over(file, monkeypatch, service):
    links = {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP_ALT": "80"}
    for protocol in ("tcp", "udp", "sctp"):
        port, url = f"PORT_80_{protocol.upper()}", f"{protocol}://10.0.0.1:80"
        links |= {"PORT": url, port: url, f"{port}_PROTO": protocol}
        links |= {f"{port}_PORT": "80", f"{port}_ADDR": "10.0.0.1"}
    for name, value in links.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    settings = load_settings({})
    assert (settings.port, settings.metrics_port) == (8080, None)
    assert load_settings({}, file("port = 81")).port == 81
    monkeypatch.setenv("STREAM_PORT", "82")
    assert load_settings({}).port == 82


@pytest.mark.parametrize("name", ["REDIS_PORT", "PORTS", "METRIC_PORT", "KAFKA_HOST", "PORT_80"])
def test_typo_that_resembles_a_service_variable_is_refused(monkeypatch, name):
    monkeypatch.setenv(f"STREAM_{name}", "6379")
    with pytest.raises(StreamError, match=f"STREAM_{name}: no such setting"):
        load_settings({})
