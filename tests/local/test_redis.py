import psutil
import pytest
import redis

from stream.errors import StreamError
from stream.local.redis import RedisServer


def info(server):
    with redis.from_url(server.url) as client:
        return client.info()


def test_defaults_are_safe_for_the_store(tmp_path):
    with RedisServer(tmp_path) as server:
        assert info(server)["aof_enabled"] == 1
        assert info(server)["maxmemory_policy"] == "noeviction"


def test_arguments_override_the_defaults(tmp_path):
    with RedisServer(tmp_path, ["--appendonly", "no"]) as server:
        assert info(server)["aof_enabled"] == 0


def test_pid_is_the_server_itself_and_is_gone_on_exit(tmp_path):
    with RedisServer(tmp_path) as server:
        pid = server.pid
        assert info(server)["process_id"] == pid
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize("end", [RedisServer.stop, RedisServer.kill])
def test_restart_keeps_port_and_data(tmp_path, end):
    with RedisServer(tmp_path) as server, redis.from_url(server.url) as client:
        client.set("kept", "yes")
        end(server)
        with pytest.raises(redis.ConnectionError):
            client.ping()
        server.start()
        assert client.get("kept") == b"yes"


def test_starts_in_an_odd_folder_under_a_missing_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "xx_XX.UTF-8")
    with RedisServer(tmp_path / "it's a $folder") as server:
        assert info(server)["tcp_port"] == server.port


def test_second_start_is_refused_and_leaves_the_server_running(tmp_path):
    with RedisServer(tmp_path) as server:
        with pytest.raises(RuntimeError, match="already running"):
            server.start()
        assert info(server)["process_id"] == server.pid


def test_failed_start_quotes_the_log_and_names_the_way_out(tmp_path):
    with pytest.raises(StreamError, match=r"(?s)Redis did not start.*no-such-option.*--redis"):
        RedisServer(tmp_path, ["--no-such-option", "1"]).start()
