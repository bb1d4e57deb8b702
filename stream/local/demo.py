"""The whole service on throwaway servers, and the lists as a consumer reads them back."""

import json
import logging
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from pydantic import SecretStr

from stream.admin.checks import prepare
from stream.broker.reader import latest_by_key
from stream.broker.topics import Topics
from stream.errors import StreamError
from stream.local.servers import local_servers
from stream.monitoring.access import listen, url_of
from stream.roles.supervisor import supervise
from stream.settings import Settings
from stream.store.connection import Store
from stream.store.lease import read_progress
from stream.web.server import serve_on

# A played feed ends long before a live one would count as quiet.
_BRISK = {"idle": 1.0, "every": 1.0}


class Demo:
    def __init__(self, store: Store, topics: Topics, service: Future[None], url: str) -> None:
        self.settings, self.dashboard = store.settings, url
        self._store, self._topics, self._service = store, topics, service

    def wait_for_lists(self, *, quiet: bool) -> dict[str, Any]:
        """Each user's latest message, once the lists take in all that has been sent.

        With `quiet`, also wait for the silence that moves the clock on to the last event.
        """
        sent_at = time.time()
        while True:
            if self._service.done():
                self._service.result()
            progress = read_progress(self._store)
            silent_at = progress.clock.heard_at + self.settings.idle if quiet else 0
            if progress.current_at > max(sent_at, silent_at):
                break
            time.sleep(0.05)
        latest = latest_by_key(self._topics, self.settings.lists)
        return {key.decode(): json.loads(value) for key, value in sorted(latest.items())}


@contextmanager
def running_demo(wanted: Settings) -> Iterator[Demo]:
    """Only the model is taken from `wanted`: the demo never touches the user's own servers."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(wanted))
        servers = stack.enter_context(local_servers())
        local = {
            "kafka": servers.kafka.address,
            "redis": SecretStr(servers.redis.url),
            "kafka_options": {},
        }
        settings = wanted.model_copy(update=_BRISK | local)
        prepare(settings)
        stop = threading.Event()
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(stop.set)
        serve = partial(serve_on, listener, settings)
        service = pool.submit(supervise, settings, stop, serve, logging.WARNING)
        store = stack.enter_context(closing(Store(settings)))
        topics = stack.enter_context(closing(Topics(settings)))
        yield Demo(store, topics, service, url_of(listener))


def _listen(wanted: Settings) -> socket.socket:
    """A demo should not fail because another program has the default port."""
    try:
        return listen(wanted, wanted.port, "--port")
    except StreamError:
        if "port" in wanted.model_fields_set:
            raise
        return listen(wanted, 0, "--port")
