"""A relay between one client and our Redis, for faults at an exact point of the conversation."""

import socket
import threading
from contextlib import suppress


class Trap:
    """Springs once, on the first request that holds `marker`.

    `action(request, deliver)` then decides how much of the request Redis gets, and when. The client
    hears no reply: its connection is cut, unless the action returns true.
    """

    def __init__(self, marker, action):
        self.marker, self.action = marker, action
        self.sprung, self.done = threading.Event(), threading.Event()


class RedisProxy:
    def __init__(self, redis_port):
        self._redis = ("127.0.0.1", redis_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.trap = None
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError), socket.create_connection(self._redis) as redis:
            for end in (client, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            passing = threading.Event()
            passing.set()
            threading.Thread(target=_replies, args=[redis, client, passing], daemon=True).start()
            try:
                while request := client.recv(1 << 20):
                    trap = self.trap
                    if not trap or trap.marker not in request:
                        redis.sendall(request)
                    elif not self._spring(trap, request, redis, passing):
                        return
            finally:
                redis.shutdown(socket.SHUT_RDWR)

    def _spring(self, trap, request, redis, passing):
        def deliver(part, reply=False):
            (passing.set if reply else passing.clear)()
            redis.sendall(part)

        self.trap = None
        trap.sprung.set()
        try:
            return trap.action(request, deliver)
        finally:
            trap.done.set()


def _replies(redis, client, passing):
    with suppress(OSError):
        while reply := redis.recv(1 << 20):
            if passing.is_set():
                client.sendall(reply)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
