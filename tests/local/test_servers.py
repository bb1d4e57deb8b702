import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from stream.local.servers import local_servers

PARENT = """
import time, kafka, redis
from stream.local.servers import local_servers

with local_servers() as servers:
    try:
        print("ready", flush=True)
        time.sleep(120)
    except KeyboardInterrupt:
        time.sleep(0.5)  # Time for a server that heard the signal to close its port.
        kafka.KafkaAdminClient(bootstrap_servers=servers.kafka.address).close()
        redis.from_url(servers.redis.url).ping()
        print("still served", flush=True)
        time.sleep(120)
"""


def is_alive(process):
    # In a container, nothing may be there to collect an orphan that has ended.
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(processes, seconds=5):
    deadline = time.monotonic() + seconds
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive


def test_servers_listen_on_loopback_only_and_leave_nothing_behind():
    with local_servers() as servers:
        processes = [psutil.Process(server.pid) for server in (servers.kafka, servers.redis)]
        hosts = [
            connection.laddr.ip.removeprefix("::ffff:")
            for process in processes
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        watchers = [child for process in processes for child in process.children()]
    assert hosts == ["127.0.0.1"] * 3
    assert survivors(processes + watchers) == []
    assert not servers.kafka.directory.parent.exists()


def test_servers_outlast_ctrl_c_but_not_a_killed_parent(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background of a shell inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        try:
            assert parent.stdout.readline() == "ready\n"
            descendants = psutil.Process(parent.pid).children(recursive=True)
            assert {"java", "redis-server"} <= {process.name() for process in descendants}
            os.killpg(parent.pid, signal.SIGINT)  # A terminal signals the whole foreground group.
            assert parent.stdout.readline() == "still served\n"
        finally:
            parent.kill()
    assert survivors(descendants) == []
