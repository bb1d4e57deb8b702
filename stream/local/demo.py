"""The whole service on throwaway servers, and the lists as a consumer reads them back."""

import json
import logging
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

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
from stream.store.state import read_state
from stream.web.server import serve_on

# A played feed ends long before a live one would count as quiet.
_BRISK = {"idle": 1.0, "every": 1.0, "rest": 0}
_PATIENCE = 300  # seconds; a first start compiles the ranker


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
            self._check_service()
            progress = read_progress(self._store)
            silent_at = progress.clock.heard_at + self.settings.idle if quiet else 0
            if progress.current_at > max(sent_at, silent_at):
                break
            time.sleep(0.05)
        latest = latest_by_key(self._topics, self.settings.lists)
        return {key.decode(): json.loads(value) for key, value in sorted(latest.items())}

    def wait_for_ingest(self) -> None:
        ends = self._topics.input_ends()
        while not read_state(self._store).reaches(ends):
            self._check_service()
            time.sleep(0.05)

    def ask(self, route: str, **query: object) -> Any:
        """A live route's answer, once it has one that takes in all that was counted by now."""
        asked_at, token = time.time(), self.settings.token
        headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
        while time.time() < asked_at + _PATIENCE:
            self._check_service()
            with closing(HTTPConnection(urlsplit(self.dashboard).netloc, timeout=_PATIENCE)) as web:
                web.request("GET", f"/api/{route}?{urlencode(query)}", headers=headers)
                response = web.getresponse()
                answer = json.load(response) if response.status == 200 else None
            if answer and datetime.fromisoformat(answer["as_of"]).timestamp() >= asked_at:
                return answer
            time.sleep(0.05)
        raise StreamError(f"/api/{route} gave no current answer in {_PATIENCE} s.")

    def _check_service(self) -> None:
        if self._service.done():
            self._service.result()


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
