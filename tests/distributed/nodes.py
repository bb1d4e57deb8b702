"""Two Ray nodes on loopback that reach nothing else and end with the test.

They belong to a process of their own, which is this file, since Ray reads its variables on import.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Nodes:
    def __init__(self, folder, store_bytes=150 * 2**20):
        # Without this file in its home, a head asks the clouds' metadata addresses where it is,
        # even with usage statistics off.
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = {
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere:",  # or it reports that they are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_worker_niceness": "0",  # or the tests that run beside this one starve the workers
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
        }
        self._owner = subprocess.Popen(
            [sys.executable, __file__, str(store_bytes)],
            env=os.environ | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.address, raylet = json.loads(self._owner.stdout.readline())
        self._second = psutil.Process(raylet)

    def worker_in(self, task, seconds):
        """A worker of the second node, caught in a task whose name ends so. Tasks are brief."""
        workers, deadline = self._second.children(), time.monotonic() + seconds
        while time.monotonic() < deadline:
            for process in workers:
                with suppress(psutil.Error):
                    if "".join(process.cmdline()).strip().endswith(task):
                        return process
            time.sleep(0.001)
        return None

    def kill_second(self):
        _kill_tree(self._second)

    def close(self):
        with self._owner:
            _kill_tree(psutil.Process(self._owner.pid))


def _kill_tree(root):
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    options = {"dashboard_agent_listen_port": 0, "object_store_memory": int(sys.argv[1])}
    cluster.add_node(include_dashboard=False, no_monitor=True, **options)
    second = cluster.add_node(**options)
    print(json.dumps([cluster.address, second.all_processes["raylet"][0].process.pid]), flush=True)
    sys.stdin.read()  # should the test be killed, this ends, and Ray stops the nodes on exit
